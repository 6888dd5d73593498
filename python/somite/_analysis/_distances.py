"""All distances from rows to units or to rows. On sparse rows, the time follows the non-zeros."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._core import Model
from .._data import Block
from .._extras import require
from .._types import Floats, Integers
from ._units import get_unit_vectors, iter_slices

# Above this fraction of stored values, the core's dense kernels are faster.
_MAX_DENSITY = 0.1


class UnitDistances:
    """Computes `Model.distances`, to all units or to some."""

    def __init__(self, model: Model, n_threads: int | None) -> None:
        self._model, self._n_threads = model, n_threads

    def compute_distances(self, values: Any, units: Integers | None = None) -> Floats:
        """Return the distances from each row of `values` to `units`, by default all."""
        model = self._model
        if not _uses_nonzeros(model, values):
            return self._compute_dense_distances(values, units)
        indices = np.arange(model.grid.units) if units is None else units
        rows, squares = _scale_rows(model, values)
        columns, column_indices = np.unique(rows.indices, return_inverse=True)
        rows = type(rows)((rows.data, column_indices, rows.indptr), (len(squares), len(columns)))
        dots = np.empty((len(squares), len(indices)))
        with np.errstate(all="ignore"):
            for batch in iter_slices(len(indices), len(columns) + 1):
                vectors = get_unit_vectors(model)[np.ix_(indices[batch], columns)]
                dots[:, batch] = rows @ (vectors * model.scale[columns]).T
        distances = _convert_dots(model, dots, squares, self._unit_squares[indices])
        if len(imprecise := np.flatnonzero(np.isnan(distances).any(axis=1))):
            distances[imprecise] = self._compute_dense_distances(values[imprecise], units)
        return distances

    @cached_property
    def _unit_squares(self) -> Floats:
        vectors = get_unit_vectors(self._model)
        scaled = (vectors[units] * self._model.scale for units in iter_slices(*vectors.shape))
        return np.concatenate([np.einsum("ij,ij->i", each, each) for each in scaled])

    def _compute_dense_distances(self, values: Any, units: Integers | None) -> Floats:
        model = self._model
        if units is not None:
            model = model.with_codebook(get_unit_vectors(model)[units])
        return model.distances(Block(values), self._n_threads)


def iter_row_distances(
    model: Model, sample: Block, n_threads: int | None
) -> Iterator[tuple[slice, Floats]]:
    """Yield slices of `sample`, each with its rows' distances to all rows."""
    if _uses_nonzeros(model, sample.values):
        scaled, squares = _scale_rows(model, sample.values)
        is_zero = scaled.count_nonzero(axis=1) == 0
        if np.all(is_zero | ((squares > 1e-280) & (squares < 1e280))):
            yield from _iter_sparse_row_distances(model, scaled, squares)
            return
    # A slice is used as a codebook, which cannot have missing values, so they are imputed.
    for rows in iter_slices(sample.row_count, max(sample.row_count, model.columns)):
        imputed = model.impute(Block(Block(sample.values[rows]).dense()), n_threads)
        imputed[:, np.isnan(model.codebook[0, 0])] = np.nan
        yield rows, model.with_codebook(imputed).distances(sample, n_threads).T


def _iter_sparse_row_distances(
    model: Model, scaled: Any, squares: Floats
) -> Iterator[tuple[slice, Floats]]:
    is_cosine = model.metric == "cosine"
    if is_cosine:
        scaled.data /= np.repeat(np.sqrt(np.where(squares > 0, squares, 1)), np.diff(scaled.indptr))
        squares = np.ones(len(squares))  # The similarity to a zero vector is 0.
    transposed = scaled.T.tocsr()
    for rows in iter_slices(len(squares), len(squares)):
        dots = (scaled[rows] @ transposed).toarray()
        distances = _convert_dots(model, dots, squares[rows], squares)
        first, second = np.nonzero(np.isnan(distances))
        for pairs in iter_slices(len(first), 1 + scaled.nnz // len(squares)):
            differences = scaled[rows.start + first[pairs]] - scaled[second[pairs]]
            exact = differences.power(2).sum(axis=1)
            distances[first[pairs], second[pairs]] = exact / 2 if is_cosine else np.sqrt(exact)
        yield rows, distances


def _uses_nonzeros(model: Model, values: Any) -> bool:
    return (
        not isinstance(values, np.ndarray)
        and values.nnz < _MAX_DENSITY * values.shape[0] * model.columns
        and model.metric in ("euclidean", "cosine")
        and not np.isnan(model.codebook[0, 0]).any()
    )


def _scale_rows(model: Model, values: Any) -> tuple[Any, Floats]:
    """Return the scaled rows in float64, and their squared norms."""
    with np.errstate(all="ignore"):
        entries = values.data * model.scale[values.indices]
        rows = require("scipy.sparse").csr_array(
            (entries, values.indices, values.indptr), values.shape
        )
        return rows, rows.power(2).sum(axis=1)


def _convert_dots(model: Model, dots: Floats, first: Floats, second: Floats) -> Floats:
    """Return distances from dot products and squared norms, or NaN where digits would be lost."""
    with np.errstate(all="ignore"):
        if model.metric == "cosine":
            norms = [np.sqrt(np.where(each > 1e-280, each, np.nan)) for each in (first, second)]
            magnitudes = np.outer(*norms)
            distances = 1 - dots / magnitudes
            is_precise = distances > 1e-3
        else:
            magnitudes = first[:, None] + second
            squares = magnitudes - 2 * dots
            distances = np.sqrt(squares)
            is_precise = squares > 1e-3 * magnitudes + 1e-280
    return np.where(is_precise & (magnitudes < 1e280), distances, np.nan)
