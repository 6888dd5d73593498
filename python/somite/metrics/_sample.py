"""A bounded random sample of the rows."""

from typing import Any

import numpy as np

from .._counts import as_count
from .._data import Block, as_block
from .._extras import require
from .._som import SOM
from .._types import Data


def sample_rows(som: SOM, X: Data, max_rows: int | None) -> tuple[Block, float]:
    """Return up to `max_rows` rows that have a winner, and the inverse of the sampling rate.

    The rows with the lowest random keys are kept, so the sample does not depend on the chunking.
    """
    max_count = None if max_rows is None else as_count(max_rows, "max_rows")
    generator = np.random.default_rng(0)
    keys = np.zeros(0)
    chunks: list[Any] = []
    row_count = 0
    for block in som._iter_blocks(X):
        rows = np.flatnonzero(som._model.predict(block, som.n_threads) >= 0)
        row_count += len(rows)
        old_count = len(keys)
        keys = np.r_[keys, generator.random(len(rows))]
        if max_count is not None and len(keys) > max_count:
            kept = np.sort(np.argpartition(keys, max_count)[:max_count])
            chunks = [_concatenate_chunks(chunks)[kept[kept < old_count]]] if chunks else []
            keys, rows = keys[kept], rows[kept[kept >= old_count] - old_count]
        chunks.append(block.values[rows])
    if row_count == 0:
        raise ValueError("X has no row with an observed value")
    return as_block(_concatenate_chunks(chunks), None), row_count / len(keys)


def _concatenate_chunks(chunks: list[Any]) -> Any:
    if all(isinstance(chunk, np.ndarray) for chunk in chunks):
        return np.concatenate(chunks)
    sparse = require("scipy.sparse")
    return sparse.vstack([sparse.csr_array(chunk) for chunk in chunks], format="csr")
