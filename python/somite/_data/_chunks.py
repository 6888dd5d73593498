"""Data that is read one chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from .._types import Data, Weights
from ._block import Block, as_core_block, as_host_block, as_weights, check_weight_count
from ._frames import get_column_names
from ._schema import Columns, as_schema


class Chunks:
    """Data that is read one chunk at a time, for `SOM.fit` and for every query and measure.

    Parameters
    ----------
    make_iterator : callable
        Takes no arguments and returns an iterable of chunks: one pass over the data. Every call
        must yield the same rows in the same order. A chunk is an array, a frame, a sparse matrix,
        or a tuple `(rows, weights)`. Empty chunks are skipped, and a chunk's memory may be reused
        for the next one.

    Raises
    ------
    TypeError
        If `make_iterator` is not callable.

    Examples
    --------
    >>> chunks = Chunks(lambda: (np.load(path) for path in paths))  # doctest: +SKIP
    """

    __module__ = "somite"

    def __init__(self, make_iterator: Callable[[], Iterable[Data]]) -> None:
        if not callable(make_iterator):
            raise TypeError(
                "Chunks takes a function that starts a new pass over the data, such as "
                f"Chunks(lambda: read_chunks()), not a {type(make_iterator).__name__}"
            )
        self.make_iterator = make_iterator

    def __iter__(self) -> Iterator[Data]:
        """Start a pass over the data."""
        return iter(self.make_iterator())


class ChunkReader:
    """Iterates over chunks as blocks with consecutive row indices.

    If `columns` has no names, those of the first chunk select the columns of later chunks.
    `for_core` leaves CUDA arrays on their device.
    """

    def __init__(
        self, chunks: Chunks, columns: Columns, weights: Weights = None, for_core: bool = False
    ) -> None:
        self._as_block = as_core_block if for_core else as_host_block
        self._schema = as_schema(columns)
        self._chunks = chunks
        self._weights = as_weights(chunks, weights)

    def __iter__(self) -> Iterator[Block]:
        first_row = 0
        for rows, weights in iter_chunks(self._chunks):
            if first_row == 0 and self._schema.names is None:
                self._schema = replace(self._schema, names=get_column_names(rows))
            block = self._as_block(rows, self._schema, weights, first_row)
            first_row += block.row_count
            yield block if self._weights is None else self._attach_weights(block)
        if self._weights is not None:
            check_weight_count(len(self._weights), first_row)

    def _attach_weights(self, block: Block) -> Block:
        assert self._weights is not None
        if block.weights is not None:
            raise ValueError("give weights either with each chunk or as sample_weight, not both")
        stop = block.first_row + block.row_count
        if stop > len(self._weights):
            raise ValueError(
                f"sample_weight has {len(self._weights)} values for {stop} rows or more"
            )
        return block._replace(weights=self._weights[block.first_row : stop])


def iter_chunks(chunks: Chunks) -> Iterator[tuple[Data, Weights]]:
    """Yield `(rows, weights)` for each chunk that has rows."""
    for chunk in chunks:
        rows, weights = chunk if isinstance(chunk, tuple) and len(chunk) == 2 else (chunk, None)
        if not is_empty(rows):
            yield rows, weights


def is_empty(rows: Data) -> bool:
    """Return whether an in-memory table has no rows, whatever its columns."""
    return not rows if isinstance(rows, list) else getattr(rows, "shape", ())[:1] == (0,)
