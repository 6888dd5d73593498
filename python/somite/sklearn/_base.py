"""The estimators' base class: the map's parameters, input validation and training."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data import (
    Block,
    as_array,
    as_host_block,
    as_numbers,
    as_weights,
    get_column_names,
    get_schema,
    is_dask_collection,
    is_data_array,
    is_frame,
    is_sparse,
)
from .._som import DEFAULTS, SOM, Parameters
from .._types import Data, Weights


def rollback_on_error[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """Decorate `fit` so that an exception restores the estimator's previous attributes."""

    @functools.wraps(fit)
    def wrapper(self: MapEstimator, *args: Any, **kwargs: Any) -> Any:
        attributes = vars(self).copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = attributes
            raise

    return cast(Fit, wrapper)


class MapEstimator(BaseEstimator, Parameters):
    """An estimator that wraps a map. Subclasses are dataclasses, which inherit its parameters."""

    som_: SOM

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_clone__(self) -> Any:
        clone = super().__sklearn_clone__()
        # A clone of the map given as `init` would have no codebook.
        return clone.set_params(init=self.init) if isinstance(self.init, SOM) else clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "som_")

    def _fit_map(self, X: Data, sample_weight: Weights) -> tuple[SOM, Block]:
        """Return a new map trained on `X`, and the validated rows and weights."""
        rows = self._validate_rows(X, reset=True)
        weights = as_weights(X, sample_weight, rows.shape[0])
        if weights is not None and not weights.any():
            raise ValueError("every sample_weight is zero")
        parameters = {name: getattr(self, name) for name in DEFAULTS}
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = self.random_state.randint(2**31 - 1)
        names = get_column_names(X)
        # From a frame, the map takes the column names and matches them with those of `init`.
        som = SOM(**parameters).fit(rows, sample_weight=weights)
        if names is not None and som._model.names != names:
            raise ValueError("X must have the columns of the map given as init, in the same order")
        return som, as_host_block(rows, get_schema(som._model), weights)

    def _validate_query(self, X: Data) -> Any:
        """Return the rows of a query, after checking its columns against those of `fit`."""
        check_is_fitted(self)
        rows = self._validate_rows(X, reset=False)
        # scikit-learn compares only names that are strings.
        names, expected_names = get_column_names(X), self.som_._model.names
        if names and expected_names and names != expected_names:
            raise ValueError("X must have the same columns as in fit, in the same order")
        return rows

    def _validate_rows(self, X: Data, reset: bool) -> Any:
        if is_dask_collection(X):
            X = X.compute()
        if is_frame(X):
            arrow = sys.modules.get("pyarrow")
            # scikit-learn reads the column names of a table, but not of a record batch.
            table = arrow.table(X) if arrow and isinstance(X, arrow.RecordBatch) else X
            validate_data(self, table, reset=reset, skip_check_array=True)
            return X
        start = self.init if reset else self.som_
        is_mixed = isinstance(start, SOM) and bool(get_schema(start._model).columns)
        is_mixed |= reset and self.categorical is not None
        if not is_sparse(X) and not is_data_array(X):
            X = np.array(X, object) if is_mixed and isinstance(X, list) else as_array(X, "X")
        if X.ndim > 2 or (X.ndim == 2 and (is_mixed or is_data_array(X))):
            # The map validates these rows, and scikit-learn only counts the columns.
            placeholder = np.empty((1, math.prod(X.shape[1:])), bool)
            validate_data(self, placeholder, reset=reset, skip_check_array=True)
            return X
        if isinstance(X, np.ma.MaskedArray):
            X = as_numbers(X, "X")  # scikit-learn would drop the mask.
        # The core rejects infinity, and names the row and column.
        return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
