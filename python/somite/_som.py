"""The public map: its parameters, training, queries and files."""

import copy
import math
import os
import reprlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
lazy from numpy.typing import ArrayLike

from . import _core, _data, _sklearn_protocol
from ._core import predict_plain
from ._data import Block, Call, Schema, as_numbers, get_schema
from ._layers import Layer, from_core_layers, to_core_layers
from ._progress import ProgressBar
from ._types import Array, Data, Floats, Integers, MetricFunction, Names, Schedule, Weights
lazy from . import _analysis


class NotFittedError(ValueError, AttributeError):
    """Raised by a query on a map that has not been trained, or has no stored clusters."""

    __module__ = "somite"


@dataclass(eq=False, repr=False)
class Parameters:
    """Stores the parameters as given, by scikit-learn's conventions. `fit` validates them."""

    shape: Sequence[int] | None = None
    grid: str = "rect"
    toroidal: bool = False
    algorithm: str = "batch"
    epochs: int | None = None
    steps: int | None = None
    sigma: Schedule = None
    learning_rate: Schedule = None
    decay: str = "exponential"
    time_constant: float | None = None
    neighborhood: str = "gaussian"
    cutoff: float | None = None
    order: str = "shuffle"
    subsample: bool = True
    metric: str | MetricFunction = "euclidean"
    scale: str | None = None
    feature_weight: ArrayLike | Mapping[Any, float] | None = None
    init: str | ArrayLike | SOM = "pca"
    random_state: int | None = 0
    n_threads: int | None = None
    verbose: bool | str = "auto"
    device: str | None = None
    categorical: Iterable[str | int] | None = None
    layers: Sequence[Layer] | None = None
    dtw_window: int | None = None


DEFAULTS = frozendict({field.name: field.default for field in fields(Parameters)})


class SOM(Parameters):
    """A self-organizing map: a grid of units, each holding a vector that represents similar rows.

    A row's *winner* is its nearest unit. Training moves each winner and its neighbors on the grid
    toward the rows, so that similar rows map to nearby units.

    Every method that takes `X` accepts an array, nested lists, a pandas, polars or Arrow frame, a
    SciPy sparse matrix, a Dask array or frame, or `Chunks`, of shape `(n, columns)`. NaN, nulls and
    masked entries are missing values. A result with one entry per row is lazy for Dask input.

    A frame's text and category columns are categorical features. An array with more dimensions, or
    an xarray `DataArray`, has one row per first index. A query also takes one row as a 1-D array,
    a pandas series or a dict.

    Parameters
    ----------
    shape : (int, int), optional
        The grid's `(rows, cols)`; `(1, n)` is a chain. The default has about `5 * sqrt(n)` units
        and at most 4,096, with an aspect ratio of up to 3:1 that follows the data's first two
        principal axes.
    grid : {"rect", "hex"}, default "rect"
        Rectangular, with 8 adjacent units per unit, or hexagonal, with 6.
    toroidal : bool, default False
        Whether opposite edges are joined. A hexagonal torus needs an even number of rows.
    algorithm : {"batch", "online"}, default "batch"
        Batch training updates all units once per epoch. Online training, which is slower, updates
        them after each row.
    epochs : int, optional
        The number of passes over the data. The default depends on the data and the map.
    steps : int, optional
        Online only: the number of single-row updates, in place of `epochs`.
    sigma : float or (float, float), optional
        The neighborhood radius in grid steps: a constant or `(start, end)`. By default it starts
        at about a quarter of the longer side (or half: see the manual). It ends at 0.7, or 1.5
        for a neighborhood with bounded support, and lower on small maps.
    learning_rate : float or (float, float), optional
        Online only: a constant or `(start, end)`, at most 1. The default is `(0.5, 0.02)`, or
        `(0.05, 0.02)` if `init` is a fitted map.
    decay : {"exponential", "linear", "inverse"}, default "exponential"
        How `sigma` and `learning_rate` are interpolated: linearly in the logarithm, the value or
        the reciprocal.
    time_constant : float, optional
        Makes a constant `sigma` or `learning_rate` decay as `value * exp(-t / time_constant)`,
        where `t` counts epochs (batch) or steps (online) from 0.
    neighborhood : {"gaussian", "bubble", "triangle", "epanechnikov"}, default "gaussian"
        How a winner's influence on a unit decreases with their distance on the grid.
    cutoff : float, optional
        Units farther than `cutoff * sigma` from the winner are not updated.
    order : {"shuffle", "random", "given"}, default "shuffle"
        Online only: the order of the rows. "random" samples with replacement.
    subsample : bool, default True
        Batch only: whether an early epoch reads only as many rows as its radius requires. The last
        epoch always reads all rows; with False, every epoch does.
    metric : {"euclidean", "cosine", "correlation", "manhattan", "chebyshev", "tanimoto", "dtw"} \
or callable, default "euclidean"
        The distance between a row and a unit. "tanimoto" is for bits and counts, and "dtw" (dynamic
        time warping) for time series. A callable `metric(rows, units)` receives two float64 arrays,
        multiplied by `scale_`, and returns their distances with shape `(len(rows), len(units))`.
    scale : {"standard", "range"}, optional
        Divides each column's differences by its standard deviation or its range.
    feature_weight : array, dict or pandas.Series, optional
        Multiplies each column's squared differences. An array follows the column order, or
        broadcasts to `feature_shape_`. A dict or series is matched by column name, and a column
        that it omits has weight 1. A `DataArray` is matched by dimension and coordinate.
    init : {"pca", "random", "sample"}, array or SOM, default "pca"
        The initial codebook: on the plane of the first two principal axes, uniformly random within
        the data's range, sampled from the rows, or an array of shape `(rows, cols, columns)`. A
        fitted map also supplies its grid, scale and final radius.
    random_state : int or None, default 0
        The seed. On one machine, a seed gives bit-identical results for any number of threads.
        None draws a new seed in each fit.
    n_threads : int, optional
        The default is the number of cores available to the process, limited by `OMP_NUM_THREADS`
        and threadpoolctl.
    verbose : bool or "auto", default "auto"
        Whether to show a progress bar. "auto" shows it on a terminal or in a notebook once a fit
        has run for a second.
    device : {"cpu", "cuda", "cuda:N"}, optional
        Where batch training and searches run. The default is the device that holds `X`, which may
        be a CUDA array of PyTorch, CuPy or JAX. It is not saved.
    categorical : list of str or int, optional
        The names or indices of further categorical columns, such as numeric codes.
    layers : list of Layer, optional
        Partitions the columns into groups, each with its own metric and weight. `impute` predicts
        a layer that is missing in a row from the others.
    dtw_window : int, optional
        Under "dtw", the largest shift between aligned columns. The default is a tenth of the
        columns, and at least 1.

    Notes
    -----
    `fit` raises `ValueError` for a non-default parameter that does not apply to `algorithm`.

    Examples
    --------
    >>> import numpy as np, somite
    >>> X = np.random.default_rng(0).random((500, 3))
    >>> somite.SOM((8, 8)).fit(X).predict(X).shape
    (500,)
    """

    __module__ = "somite"

    # All trained state is one immutable core model, which training replaces when it succeeds.
    # A method reads it once, so that a refit in another thread cannot mix two maps in one result.
    _state: _core.Model | None = None
    _output_container: str | None = None
    _routing_requests: _sklearn_protocol.Requests = frozendict()

    # Training

    def fit(
        self,
        X: Data,
        y: object = None,
        sample_weight: Weights = None,
        callback: Callable[[Self, int], object] | None = None,
        callback_every: int | None = None,
        resume: bool = False,
    ) -> Self:
        """Train the map from the start. If this fails or is interrupted, the map is unchanged.

        Parameters
        ----------
        X : array, frame, sparse matrix, Dask collection or Chunks
            The training rows.
        y : ignored
            Present for scikit-learn.
        sample_weight : array or series of shape (n,), optional
            One non-negative weight per row. A weight of 2 is equivalent to a repeated row.
        callback : callable, optional
            Called as `callback(som, t)` with a copy of the map after epoch `t`, counted from 1.
            Training stops if it returns true.
        callback_every : int, optional
            Online only: the number of steps between callbacks. `t` then counts steps.
        resume : bool, default False
            Continue from where a callback stopped or saved this map. With the same rows, the
            result is bit-identical to an uninterrupted fit.

        Returns
        -------
        SOM
            This map.

        Raises
        ------
        ValueError
            If a parameter or a value is invalid, such as an infinity or a negative weight.
        TypeError
            If a parameter or a column has the wrong type.
        """
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable, not {type(callback).__name__}")
        if resume and self._state is None:
            raise ValueError("resume=True needs a map that a callback stopped or saved")
        previous = self._state if resume else self._get_init_model()
        files = X if isinstance(X, _data.FileChunks) else None
        schema, X, sample_weight = _data.infer_schema(
            X,
            self.categorical,
            sample_weight,
            get_schema(previous) if previous else None,
            self.n_threads,
        )
        parameters = self._build_core_parameters(schema)
        if files is not None:
            parameters["sigma"] = _data.choose_sigma(parameters, files.final_sigma)
        start = _core.Model(parameters)
        if resume and previous:
            _check_resumable(previous, start)
            start = previous
        if files is not None:
            start = start.with_read_options(files.read_options)
        start = start.with_device(self.device)
        source = _data.open_training_source(
            X, schema, sample_weight, start, self.order == "given", self.n_threads
        )

        def invoke_callback(model: _core.Model, t: int) -> bool:
            snapshot = copy.copy(self)
            snapshot._state = model.with_names(schema.names)
            return bool(callback and callback(snapshot, t))

        with ProgressBar(self.verbose) as progress, _data.name_columns_in_errors(schema):
            on_snapshot = None if callback is None else invoke_callback
            model = start.fit(
                source, self.n_threads, progress, on_snapshot, callback_every, bool(resume)
            )
        with self._lock:
            self._state = model.with_names(schema.names)
        return self

    def partial_fit(
        self,
        X: Data,
        y: object = None,
        sample_weight: Weights = None,
        half_life: float | None = None,
    ) -> Self:
        """Train on more rows at the final radius and learning rate. On a new map this is `fit`.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. Chunks and Dask partitions are processed in sequence. An empty table
            changes nothing.
        half_life : float, optional
            Batch only: the number of rows after which the weight of earlier rows is halved. By
            default their weight never decays.

        Returns
        -------
        SOM
            This map.
        """
        if not _data.is_dask_collection(X) and _data.is_empty(X):
            return self
        with self._lock:
            model = self._state
            if model is None:
                # An empty update, so that the core validates `half_life`.
                parameters = _core.get_default_parameters() | {"algorithm": self.algorithm}
                _core.Model(parameters).partial_fit(np.empty((0, 0)), half_life, 1)
                return self.fit(X, sample_weight=sample_weight)
            schema, model = get_schema(model), model.with_device(self.device)
            for block in _data.iter_views(X, schema, sample_weight, for_core=True):
                with _data.name_columns_in_errors(schema):
                    model = model.partial_fit(block, half_life, self.n_threads)
            self._state = model
        return self

    def fit_predict(self, X: Data, y: object = None, **fit_parameters: Any) -> Integers:
        """Call `fit` with these arguments, and return `predict(X)`."""
        return self.fit(X, y, **fit_parameters).predict(X)

    def fit_transform(self, X: Data, y: object = None, **fit_parameters: Any) -> Floats:
        """Call `fit` with these arguments, and return `transform(X)`."""
        return self.fit(X, y, **fit_parameters).transform(X)

    def accumulate(self, X: Data, sample_weight: Weights = None) -> _core.Sums:
        """Compute the per-unit sums of the rows: the first half of a batch epoch.

        Parameters
        ----------
        X, sample_weight
            As for `fit`.

        Returns
        -------
        Sums
            The input of `update`. The sums of separate parts of the data can be added with `+`.
        """
        sums: _core.Sums = self._reduce_rows("accumulate", X, sample_weight)
        return sums

    def update(self, sums: _core.Sums, sigma: float) -> Self:
        """Compute a new codebook from per-unit sums: the second half of a batch epoch.

        Parameters
        ----------
        sums : Sums
            The result of `accumulate`, added over all parts of the data.
        sigma : float
            The neighborhood radius for this epoch, in grid steps.

        Returns
        -------
        SOM
            This map.
        """
        with self._lock:
            self._state = self._model.update(sums, sigma, self.n_threads)
        return self

    # Queries

    def predict(self, X: Data) -> Integers:
        """Find each row's winner: the nearest unit, with ties going to the lowest index.

        Returns
        -------
        ndarray of shape (n,)
            Unit indices, `row * cols + col`, or -1 for a row with no observed value.
        """
        units = predict_plain(self._state, X, self.n_threads) if self.device is None else None
        return self._map_rows("predict", X) if units is None else units

    def transform(self, X: Data) -> Floats:
        """Find the position of each row's winner on the grid.

        Returns
        -------
        ndarray of shape (n, 2)
            The `(x, y)` of each winner, or NaN for a row with no observed value. `set_output`
            selects a frame instead.
        """
        positions = self._map_rows("transform", X)
        result: Floats = _sklearn_protocol.wrap_positions(positions, X, self._output_container)
        return result

    def embed(self, X: Data) -> Floats:
        """Give each row a continuous position near its winner, by EmbedSOM's projection.

        Returns
        -------
        ndarray of shape (n, 2)
            An `(x, y)` in the coordinates of `positions_`, or NaN for a row with no observed value.
        """
        return self._map_rows("embed", X)

    def nearest(self, X: Data, k: int = 1) -> tuple[Floats, Integers]:
        """Find each row's `k` nearest units, nearest first.

        Parameters
        ----------
        X : array, frame, sparse matrix, Dask collection or Chunks
            The query rows.
        k : int, default 1
            From 1 to the number of units.

        Returns
        -------
        distances : ndarray of shape (n, k)
            In the map's metric and scale.
        units : ndarray of shape (n, k)
            Unit indices.
        """
        distances, units = self._map_rows("nearest", X, k)
        return distances, units

    def distances(self, X: Data) -> Floats:
        """Compute the distance from each row to every unit.

        Returns
        -------
        ndarray of shape (n, units)
            Distances in the map's metric and scale.
        """
        return self._map_rows("distances", X)

    def quantize(self, X: Data) -> Any:
        """Replace each row by its winner's vector.

        Returns
        -------
        ndarray of shape (n, columns)
            Codebook vectors, or NaN for a row with no observed value. The container is as for
            `impute`.
        """
        return _data.map_vectors(Call(self._model, "quantize", self.n_threads), X)

    def impute(self, X: Data) -> Any:
        """Fill each row's missing values from its winner's vector.

        Returns
        -------
        ndarray of shape (n, columns)
            A filled copy of the rows, in the map's column order. A map with categories returns a
            frame of the library of `X`, with levels. Rows with dimensions keep them.
        """
        return _data.map_vectors(Call(self._model, "impute", self.n_threads), X)

    def score_samples(self, X: Data) -> Floats:
        """Score how typical each row is.

        Returns
        -------
        ndarray of shape (n,)
            The negated distance to the winner. Outliers have low scores.
        """
        return -self.nearest(X)[0][:, 0]

    def score(self, X: Data, y: object = None, sample_weight: Weights = None) -> float:
        """Return the negated `quantization_error`, so that higher is better. `y` is ignored."""
        return -self.quantization_error(X, sample_weight)

    def quantization_error(self, X: Data, sample_weight: Weights = None) -> float:
        """Measure how closely the codebook fits the rows.

        Parameters
        ----------
        X, sample_weight
            As for `fit`.

        Returns
        -------
        float
            The weighted mean distance from a row to its winner.
        """
        return float(self._reduce_rows("quantization_tally", X, sample_weight).mean())

    def topographic_error(self, X: Data, sample_weight: Weights = None) -> float:
        """Measure how well the grid preserves the neighborhoods of the data.

        Parameters
        ----------
        X, sample_weight
            As for `fit`.

        Returns
        -------
        float
            The weighted fraction of rows whose two nearest units are not adjacent.
        """
        return float(self._reduce_rows("topographic_tally", X, sample_weight).mean())

    def hits(self, X: Data) -> Integers:
        """Count the rows that each unit wins.

        Returns
        -------
        ndarray of shape (rows, cols)
            Row counts.
        """
        hits: Integers = self._reduce_rows("hits", X)
        return hits

    def umatrix(self) -> Floats:
        """Compute the U-matrix, in which high values mark the borders between clusters.

        Returns
        -------
        ndarray of shape (rows, cols)
            The mean distance from each unit's vector to those of its adjacent units.
        """
        return self._model.umatrix()

    def spanning_tree(self) -> Integers:
        """Connect all units by the edges with the least total distance between their vectors.

        Returns
        -------
        ndarray of shape (units - 1, 2)
            Unit indices. An edge joins unit 0, or a unit of an earlier edge, to a new unit.
        """
        return self._model.spanning_tree(self.n_threads)

    def means(self, X: Data, values: Data = None) -> Floats:
        """Average the rows, or values that belong to them, per winner.

        Parameters
        ----------
        X : array, frame, sparse matrix, Dask collection or Chunks
            The rows that determine the winners.
        values : array, series or frame of shape (n,) or (n, m), optional
            The numbers to average. The default is `X`. Missing values are skipped.

        Returns
        -------
        ndarray of shape (rows, cols, m)
            The means, with NaN where a unit has no value.
        """
        return self.aggregate(X, values)

    def aggregate(
        self,
        X: Data,
        values: Data = None,
        statistic: str = "mean",
        by: str = "unit",
        sample_weight: Weights = None,
    ) -> Floats:
        """Compute a statistic of the rows, or of values that belong to them, per unit or cluster.

        Parameters
        ----------
        X : array, frame, sparse matrix, Dask collection or Chunks
            The rows that determine the winners. They are read once.
        values : array, series or frame of shape (n,) or (n, m), optional
            The numbers to summarize. The default is `X`. Missing values are skipped.
        statistic : {"mean", "median", "std", "sum", "min", "max", "count"}, default "mean"
            "std" divides by the count, and "count" is the weight of the observed values. Only
            "median" keeps all values in memory.
        by : {"unit", "cluster"}, default "unit"
            "cluster" requires `fit_clusters`.
        sample_weight : array or series of shape (n,), optional
            A weight of 2 is equivalent to a repeated row.

        Returns
        -------
        ndarray of shape (rows, cols, m) or (n_clusters, m)
            NaN where there is no value, or 0 for "sum" and "count".
        """
        model = self._clustered_model if by == "cluster" else self._model
        grouping = _analysis.Grouping(model, by, self.n_threads)
        return _analysis.aggregate_rows(model, grouping, X, values, statistic, sample_weight)

    def count_groups(self, X: Data, groups: Any, by: str = "unit") -> Any:
        """Count the rows of each group, such as a sample or a season, per unit or cluster.

        Parameters
        ----------
        X, by
            As for `aggregate`.
        groups : array, list or series of shape (n,)
            Each row's label. Missing labels form one more group. For the result of
            `somite.io.open_table`, it may be a label's name. `"file"` keeps the files' order.

        Returns
        -------
        pandas.DataFrame
            One row per group, in sorted order, and one column per unit or cluster index.
        """
        model = self._clustered_model if by == "cluster" else self._model
        grouping = _analysis.Grouping(model, by, self.n_threads)
        return _analysis.count_groups(model, grouping, X, groups).rename_axis(columns=by)

    def describe_groups(self, X: Data, groups: Any, by: str = "cluster") -> Any:
        """Count each group's rows per cluster or unit, and find their median in each column.

        A group's rows stay in memory until its last row is read.

        Parameters
        ----------
        X, groups, by
            As for `count_groups`. Every numeric column of `X` is described, trained on or not.

        Returns
        -------
        pandas.DataFrame
            One row for each group and cluster or unit, which are its index. The columns are
            `row_count`, its `fraction` of the group, and `median_NAME` for each column.
        """
        model = self._clustered_model if by == "cluster" else self._model
        grouping = _analysis.Grouping(model, by, self.n_threads)
        return _analysis.describe_groups(model, grouping, X, groups, by)

    def describe_clusters(self, X: Data) -> Any:
        """Compare each stored cluster with all rows, in every column of `X`, trained on or not.

        A numeric column is described by its mean, with dates in years and durations in seconds.
        Any other column is described by the fractions of its 20 most frequent levels.

        Returns
        -------
        pandas.DataFrame
            The columns are `cluster`, its `row_count`, `column`, `level` (null for a number),
            `value` in the cluster, the `overall` value, and `effect_size`: their difference in
            overall standard deviations. Rows are sorted by cluster, and then by decreasing absolute
            effect size.

        Raises
        ------
        NotFittedError
            Before `fit_clusters`.
        """
        return _analysis.describe_clusters(self._clustered_model, X, self.n_threads)

    # Outliers

    def fit_outlier_threshold(
        self, X: Data, contamination: float = 0.05, per_unit: bool = False
    ) -> Self:
        """Store the distance that new rows like `X` exceed at the rate `contamination`.

        The threshold is saved with the map. `partial_fit` keeps it, and `fit` clears it.

        Parameters
        ----------
        X : array, frame, sparse matrix, Dask collection or Chunks
            The training rows, some of them, or new rows. Training rows are closer to
            their winners than new rows are, so the threshold is cross-validated, which takes up to
            11 fits, unless there are more than `max(100, 20 * sqrt(columns))` rows per unit.
        contamination : float, default 0.05
            From 0 to 0.5.
        per_unit : bool, default False
            Store FlowSOM's threshold for each unit instead: the median distance of its rows, plus
            four scaled median absolute deviations. `contamination` does not apply.

        Returns
        -------
        SOM
            This map.
        """
        with self._lock:
            model = self._model
            if per_unit:
                if contamination != 0.05:
                    raise ValueError("contamination does not apply with per_unit=True")
                self._state = _analysis.fit_unit_thresholds(model, X, self.n_threads)
                return self
            threshold = _analysis.fit_outlier_threshold(model, X, contamination, self.n_threads)
            self._state = model.with_outlier_threshold(threshold)
        return self

    def predict_outlier(self, X: Data) -> Array:
        """Test whether each row's distance to its winner exceeds `outlier_threshold_`.

        Returns
        -------
        ndarray of shape (n,)
            Booleans, which are False for a row with no observed value.

        Raises
        ------
        NotFittedError
            Before `fit_outlier_threshold`.
        """
        call = Call(self._thresholded_model, "predict_outlier", self.n_threads)
        flags: Array = _data.map_rows(call, X)
        return flags

    @property
    def outlier_threshold_(self) -> float | Floats:
        """The stored distance: one number or, after `per_unit=True`, a `(rows, cols)` array."""
        model = self._thresholded_model
        if unit_thresholds := model.unit_outlier_thresholds:
            return np.reshape(unit_thresholds, model.grid.shape)
        return float(model.outlier_threshold or 0)

    @property
    def _thresholded_model(self) -> _core.Model:
        model = self._model
        if model.outlier_threshold is None:
            raise NotFittedError(
                "this SOM has no outlier threshold: call fit_outlier_threshold first"
            )
        return model

    # Clusters

    def fit_clusters(
        self,
        X: Data,
        n_clusters: int | None = None,
        method: str | None = None,
        names: Iterable[str] | None = None,
        sample_weight: Weights = None,
    ) -> Self:
        """Group the units into clusters by the rows that they win, and store the result.

        Cluster 0 has the most rows, and every cluster has some. The clusters are saved with the
        map. `partial_fit` keeps them, and `fit` clears them. If this fails, the map is unchanged.

        Parameters
        ----------
        X : array, frame, sparse matrix, Dask collection or Chunks
            The rows to cluster, usually the training rows.
        n_clusters : int, optional
            At most the number of units that win a row. By default it is chosen, and may be 1.
        method : {"graph", "ward", "consensus"}, optional
            "graph" finds clusters of any shape that low density separates. "ward" merges adjacent
            units into compact, connected regions of the grid. "consensus" is FlowSOM's
            metaclustering, which keeps a small, distant group apart. The default is "graph", but
            "consensus" for FCS files if `n_clusters` is given.
        names : list of str, optional
            One name per cluster. The default names are "0", "1" and so on.
        sample_weight : array or series of shape (n,), optional
            One non-negative weight per row.

        Returns
        -------
        SOM
            This map.
        """
        names = [] if names is None else _analysis.as_cluster_names(names)
        with self._lock:
            model = self._model
            source = _data.open_training_source(
                X, get_schema(model), sample_weight, model.for_queries(), False, self.n_threads
            )
            if method is None:
                format_method = X.cluster_method if isinstance(X, _data.FileChunks) else "graph"
                method = _data.choose_cluster_method(format_method, n_clusters, model.grid.units)
            self._state = model.fit_clusters(source, n_clusters, method, names, self.n_threads)
        return self

    def predict_cluster(self, X: Data) -> Integers:
        """Find the stored cluster of each row's winner.

        Returns
        -------
        ndarray of shape (n,)
            Cluster indices, or -1 for a row with no observed value.

        Raises
        ------
        NotFittedError
            Before `fit_clusters`.
        """
        call = Call(self._clustered_model, "predict_cluster", self.n_threads)
        clusters: Integers = _data.map_rows(call, X)
        return clusters

    def cluster(self, n_clusters: int | None = None) -> Integers:
        """Return the stored clusters or, without any rows, split the grid by Ward's method.

        Parameters
        ----------
        n_clusters : int, optional
            If this is None or the number of stored clusters, they are returned. Otherwise the grid
            is split into connected regions, whose number is chosen if None, and nothing is stored.

        Returns
        -------
        ndarray of shape (rows, cols)
            Each unit's cluster, numbered by decreasing weight of rows. For regions that are not
            stored, that weight is estimated from the map.
        """
        return self._model.cluster(n_clusters, self.n_threads)

    @property
    def unit_clusters_(self) -> Integers:
        """Each unit's stored cluster: a read-only array of shape `(rows, cols)`."""
        return np.asarray(self._clustered_model.unit_clusters)

    @property
    def cluster_names_(self) -> list[str]:
        """One name per stored cluster. Assign a new list to rename them."""
        return _analysis.ClusterNames(self._clustered_model.cluster_names or [])

    @cluster_names_.setter
    def cluster_names_(self, names: Iterable[str]) -> None:
        with self._lock:
            model = self._clustered_model
            self._state = model.with_cluster_names(_analysis.as_cluster_names(names))

    # Files and codebooks

    def save(self, path: str | os.PathLike[str], training_state: bool = False) -> None:
        """Write the map to a model file that `somite.load` and the C++ library read.

        The codebook is derived from the training rows, and is not anonymized. A map can also be
        pickled, which always keeps the training state.

        Parameters
        ----------
        path : str or path-like
            An existing file is replaced atomically.
        training_state : bool, default False
            Whether to also store the exact sums, so that `partial_fit` is bit-identical after
            loading. Individual training rows can be recovered from them. An unfinished fit always
            stores them.
        """
        self._model.save(os.fspath(path), training_state)

    @classmethod
    def from_codebook(cls, weights: ArrayLike, **parameters: Any) -> Self:
        """Create a fitted map from the vectors of its units.

        Parameters
        ----------
        weights : array of shape (rows, cols, columns), or array or frame of shape (units, columns)
            The codebook. The 2-D form requires `shape`, and a frame supplies the column names.
            Further dimensions, and those of a `DataArray`, are the shape of a row.
        **parameters
            The parameters of `SOM`.

        Returns
        -------
        SOM
            A new map.
        """
        if parameters.get("categorical") is not None:
            raise ValueError("categorical needs data, so it does not apply to from_codebook")
        return cls._from_codebook(weights, parameters, names=_data.get_column_names(weights))

    @classmethod
    def _from_codebook(
        cls,
        weights: ArrayLike,
        parameters: dict[str, Any],
        multipliers: ArrayLike | None = None,
        names: Names = None,
        schema: Schema | None = None,
    ) -> Self:
        """As `from_codebook`, with `multipliers` as `scale_` and `names` as `feature_names_in_`."""
        codebook = as_numbers(weights, "the codebook")
        som = cls(**parameters)
        dimensions = _data.read_codebook_dimensions(weights, codebook.shape)
        if codebook.ndim >= 3:
            rows, cols, column_count = *codebook.shape[:2], math.prod(codebook.shape[2:])
            if som.shape is not None and not np.array_equal(som.shape, (rows, cols)):
                raise ValueError(f"shape is {som.shape}, but the codebook's is {(rows, cols)}")
            som.shape = (rows, cols)
            codebook = codebook.reshape(rows * cols, column_count)
        elif codebook.ndim != 2 or som.shape is None:
            raise ValueError(
                "the codebook must be (rows, cols, columns), or (units, columns) with shape=, "
                f"but its shape is {codebook.shape}"
            )
        schema = schema or Schema(names, codebook.shape[1], (), dimensions)
        core_parameters = som._build_core_parameters(schema)
        model = _core.Model.from_codebook(codebook, core_parameters, multipliers)
        som._state = model.with_names(schema.names)
        return som

    @classmethod
    def _from_model(cls, model: _core.Model) -> Self:
        parameters = model.parameters()
        parameters["categorical"] = get_schema(model).get_declared_columns()
        parameters.pop("encoding", None)
        if isinstance(parameters["init"], _core.Model):
            parameters["init"] = cls._from_model(parameters["init"].with_names(model.names))
        if parameters["layers"]:
            parameters["layers"] = from_core_layers(parameters["layers"], model.names)
        som = cls(**parameters)
        som._state = model
        return som

    def to_xarray(self) -> Any:
        """Return the codebook with the dimensions and coordinates of the training data.

        Returns
        -------
        xarray.DataArray
            Its dimensions are `row`, `col`, and those of one row, or `feature` for a table.
        """
        model = self._model
        return _data.convert_codebook(model.codebook, get_schema(model))

    # Attributes of a fitted map

    @property
    def codebook_(self) -> Array:
        """The units' vectors, unscaled: a read-only array of shape `(rows, cols, columns)`."""
        return self._model.codebook

    @property
    def shape_(self) -> tuple[int, int]:
        """The grid's `(rows, cols)`. A unit's index is `row * cols + col`."""
        return self._model.grid.shape

    @property
    def positions_(self) -> Floats:
        """Each unit's `(x, y)` on the grid: an array of shape `(units, 2)`."""
        return self._model.grid.positions

    @property
    def scale_(self) -> Floats:
        """The multiplier of each column's differences: `sqrt(feature_weight) / spread`."""
        return self._model.scale

    @property
    def layer_scale_(self) -> Floats:
        """Each layer's `weight / normalizer`. Defined only for a map with layers."""
        layers = self._model.layers
        if layers is None:
            raise AttributeError("this SOM has no layer_scale_: it was fitted without layers")
        return np.array([weight / normalizer for _, _, weight, normalizer in layers])

    @property
    def history_(self) -> Array:
        """A structured array with one record per epoch, and the fields `sigma` and `error`.

        `error` is the mean distance to the winner over the rows that the epoch read.
        """
        return self._model.history.view([("error", "f8"), ("sigma", "f8")]).reshape(-1)

    @property
    def n_features_in_(self) -> int:
        """The number of source columns: a categorical or list column counts once."""
        return get_schema(self._model).column_count

    @property
    def feature_shape_(self) -> tuple[int, ...]:
        """The shape of one row of the training data."""
        return get_schema(self._model).feature_shape

    @property
    def categories_(self) -> dict[str | int, list[Any]]:
        """Each categorical column's sorted levels, by its name or, without names, its index."""
        schema = get_schema(self._model)
        return {
            schema.names[index] if schema.names else index: list(column.levels)
            for index, column in enumerate(schema.columns)
            if column.is_categorical
        }

    @property
    def encoded_feature_names_(self) -> Array:
        """A name for each column of `codebook_`, such as `age`, `city=Oslo` or `embedding[0]`."""
        return np.array(get_schema(self._model).get_encoded_names(), dtype=object)

    @property
    def feature_names_in_(self) -> Array:
        """The column names. Defined only if the training data had names."""
        names = self._model.names
        if names is None:
            raise AttributeError("this SOM has no feature_names_in_: its data had no column names")
        return np.array(names, dtype=object)

    # scikit-learn's estimator interface

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name. `deep` is present for scikit-learn, and is ignored."""
        return {name: getattr(self, name) for name in DEFAULTS}

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters by name, and return this map.

        `n_threads`, `device` and `verbose` apply from the next call, and the others from the next
        `fit`.
        """
        for name in parameters:
            if name not in DEFAULTS:
                raise ValueError(f"SOM has no parameter {name!r}; it has {', '.join(DEFAULTS)}")
        vars(self).update(parameters)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Select the container that `transform` and `fit_transform` return.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            "default" is an array, and None leaves the setting unchanged. Until it is set,
            scikit-learn's `transform_output` applies. Dask input always gives a Dask array.

        Returns
        -------
        SOM
            This map.
        """
        if transform not in (None, *(containers := _sklearn_protocol.OUTPUT_CONTAINERS)):
            raise ValueError(f"transform must be one of {containers}, not {transform!r}")
        self._output_container = transform or self._output_container
        return self

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return the names of the two columns of `transform`. `input_features` is ignored."""
        return np.array(_sklearn_protocol.OUTPUT_COLUMNS, dtype=object)

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Choose which arguments of `fit` scikit-learn's metadata routing passes to this map.

        Parameters
        ----------
        **aliases : bool, str or None
            For each argument, such as `sample_weight`: True to receive it, False to ignore it,
            a name to receive it under, or None (the default) to raise if it is passed.

        Returns
        -------
        SOM
            This map.
        """
        return self._add_requests("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        """As `set_fit_request`, for `partial_fit`."""
        return self._add_requests("partial_fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """As `set_fit_request`, for `score`."""
        return self._add_requests("score", aliases)

    def get_metadata_routing(self) -> Any:
        """Return this map's requests as a scikit-learn `MetadataRequest`."""
        return _sklearn_protocol.build_routing(self._routing_requests)

    def _add_requests(self, method: str, aliases: Mapping[str, Any]) -> Self:
        requests = _sklearn_protocol.add_requests(self._routing_requests, method, aliases)
        self._routing_requests = requests
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_clone__(self) -> Self:
        # The default would also clone a map given as `init`, which would discard its codebook.
        clone = type(self)(**self.get_params())
        for name in vars(self).keys() & {"_output_container", "_routing_requests"}:
            setattr(clone, name, getattr(self, name))
        return clone

    def __sklearn_tags__(self) -> Any:
        return _sklearn_protocol.build_tags()

    @reprlib.recursive_repr()  # A map may be its own `init`.
    def __repr__(self) -> str:
        arguments = (
            f"{name}=<array {value.shape}>"
            if getattr(value, "ndim", 0) > 1
            else f"{name}={value!r}"
            for name, value in self.get_params().items()
            if type(value) is not type(DEFAULTS[name]) or value != DEFAULTS[name]
        )
        return f"{type(self).__name__}({', '.join(arguments)})"

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()
        state.pop("_locks", None)
        return state

    # Access to the core model

    @property
    def _model(self) -> _core.Model:
        model = self._state
        if model is None:
            raise NotFittedError("this SOM is not fitted yet: call fit first")
        return model.with_device(self.device)

    @property
    def _clustered_model(self) -> _core.Model:
        model = self._model
        if not model.has_clusters:
            raise NotFittedError("this SOM has no clusters yet: call fit_clusters first")
        return model

    @property
    def _lock(self) -> threading.RLock:
        """Held from reading `_state` until replacing it, so that no update is lost."""
        # One lock per process: after a fork, the thread that held the parent's does not exist.
        locks: dict[int, threading.RLock] = vars(self).setdefault("_locks", {})
        return locks.setdefault(os.getpid(), threading.RLock())

    def _map_rows(self, method: str, X: Data, *arguments: int) -> Array:
        result: Array = _data.map_rows(Call(self._model, method, self.n_threads, *arguments), X)
        return result

    def _reduce_rows(self, method: str, X: Data, weights: Weights = None) -> Any:
        return _data.reduce_rows(Call(self._model, method, self.n_threads), X, weights)

    def _iter_blocks(
        self, X: Data, sample_weight: Weights = None, max_rows: int | None = None
    ) -> Iterator[Block]:
        """Make one pass over any accepted `X`, in the model's column order."""
        for block in _data.iter_blocks(X, get_schema(self._model), sample_weight):
            if max_rows is None or block.row_count <= max_rows:
                yield block
            else:
                for start in range(0, block.row_count, max_rows):
                    yield block.slice_rows(start, start + max_rows)

    def _build_core_parameters(self, schema: Schema) -> dict[str, Any]:
        """Return the parameters as the core takes them, for data with `schema`."""
        parameters = self.get_params() | {"encoding": (schema.columns, schema.dimensions)}
        if isinstance(self.init, SOM):
            parameters["init"] = self.init._model
        elif not isinstance(self.init, str):
            parameters["init"] = _data.flatten_codebook(self.init, schema)
        if (weights := self.feature_weight) is not None:
            if _data.is_keyed_by_column(weights):
                weights = _data.align_feature_weight(weights, schema.keys)
            elif schema.dimensions:
                weights = _data.broadcast_feature_weight(weights, schema)
            parameters["feature_weight"] = as_numbers(weights, "feature_weight")
        if self.layers is not None:
            parameters["layers"] = to_core_layers(self.layers, schema.keys)
        if self.random_state is None:
            parameters["random_state"] = int.from_bytes(os.urandom(4), "little")
        return parameters

    def _get_init_model(self) -> _core.Model | None:
        return self.init._model if isinstance(self.init, SOM) else None


def _check_resumable(checkpoint: _core.Model, start: _core.Model) -> None:
    """Raise `ValueError` unless the parameters of `start` are those of `checkpoint`."""
    saved = checkpoint.parameters()
    for name, value in start.parameters().items():
        # The checkpoint stores the effects of `init` and the seed, and threads have none.
        if name not in ("init", "random_state", "n_threads", "encoding") and value != saved[name]:
            raise ValueError(f"cannot resume with {name}={value}: the fit had {saved[name]}")


def load(path: str | os.PathLike[str], metric: MetricFunction | None = None) -> SOM:
    """Read a model file that `SOM.save` or the C++ library wrote.

    Parameters
    ----------
    path : str or path-like
        The model file.
    metric : callable, optional
        Required for a map that was trained with a callable metric, which the file does not store.

    Returns
    -------
    SOM
        A fitted map with the saved parameters.

    Raises
    ------
    ValueError
        If the file is damaged, or was written by a newer version.
    OSError
        If the file cannot be read.
    """
    return SOM._from_model(_core.Model.load(os.fspath(path), metric))


def get_model(som: object) -> _core.Model:
    """Return the core model of a function's `som` argument, which must be a fitted map."""
    if not isinstance(som, SOM):
        hint = ": pass its som_" if hasattr(som, "som_") else ""
        raise TypeError(f"som must be a somite.SOM, not {type(som).__name__}{hint}")
    return som._model
