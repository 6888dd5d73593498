"""Transition counts of a sequence of rows."""

from typing import Any

import numpy as np

from .._extras import require
from .._presentation._label_encoding import encode_labels
from .._som import SOM, get_model
from .._types import Data, Integers

_BLOCK_ROW_COUNT = 1 << 20


def transitions(som: SOM, X: Data, groups: Any = None) -> Any:
    """Count the transitions between the winners of consecutive rows.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows, in chronological order. A row with no observed value interrupts the sequence.
    groups : array, list or series of shape (n,), optional
        Each row's sequence, such as a patient or a season. A row is followed by the next row of
        its group, so groups may be interleaved. Rows with a missing label are skipped.

    Returns
    -------
    scipy.sparse.csr_array of shape (units, units)
        Entry `[a, b]` is the number of times that a row won by `a` is followed by one won by `b`.
    """
    sparse = require("scipy.sparse")
    model = get_model(som)
    shape = (model.grid.units, model.grid.units)
    counts = sparse.csr_array(shape, dtype=np.int64)
    if groups is not None:
        codes = encode_labels(X, groups, "groups").codes
        winners = np.asarray(som.predict(X))
        if len(codes) != len(winners):
            raise ValueError(f"groups has {len(codes)} values, but X has {len(winners)} rows")
        order = np.argsort(codes, kind="stable")
        codes, winners = codes[order], np.where(codes >= 0, winners, -1)[order]
        # A row without a winner separates consecutive groups.
        return _count_pairs(np.insert(winners, np.flatnonzero(np.diff(codes)) + 1, -1), shape)
    winners = np.zeros(0, np.int64)
    for block in som._iter_blocks(X, max_rows=_BLOCK_ROW_COUNT):
        winners = np.r_[winners[-1:], model.predict(block, som.n_threads)]
        counts += _count_pairs(winners, shape)
    if len(winners) == 0:
        raise ValueError("X has no rows")
    return counts


def _count_pairs(winners: Integers, shape: tuple[int, int]) -> Any:
    rows = np.flatnonzero((winners[:-1] >= 0) & (winners[1:] >= 0))
    pairs = winners[rows], winners[rows + 1]
    return require("scipy.sparse").csr_array((np.ones_like(rows), pairs), shape)
