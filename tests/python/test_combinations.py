"""Missing values, weights, scales, metrics, grids and the kinds of `X`, in random combinations."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_same_map, create_initial_codebook, split_into_chunks

import somite

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
sparse = pytest.importorskip("scipy.sparse")

ROWS, SHAPE = 60, (4, 3)


def as_pandas(X):
    return pd.DataFrame(X).add_prefix("c")


def as_mixed_chunks(X):
    chunks = [sparse.csr_array(X[:20]), X[:0], as_pandas(X[20:35]), X[35:]]
    return somite.Chunks(lambda: chunks)


KINDS = {
    "array": np.asarray,
    "fortran": np.asfortranarray,
    "masked": lambda X: np.ma.array(np.nan_to_num(X, nan=7), mask=np.isnan(X)),
    "pandas": as_pandas,
    "polars": lambda X: pl.DataFrame(X, orient="row", nan_to_null=True),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "chunks": lambda X: split_into_chunks(X, 17),
    "sparse chunks": lambda X: split_into_chunks(sparse.csr_array(X), 25),
    "mixed chunks": as_mixed_chunks,
    "dask array": lambda X: da.from_array(X, (25, -1)),
    "dask frame": lambda X: dd.from_pandas(as_pandas(X), 2),
}


@dataclass
class Case:
    seed: int
    kind: str
    dtype: str
    columns: int
    has_missing: bool
    masked_column: bool
    weighted: bool
    column_weights: bool
    metric: str
    scale: str | None
    geometry: tuple[str, bool]

    def generate_rows(self, seed_offset=0):
        """Return the rows as float64, the same rows in the case's container, and their weights."""
        rng = np.random.default_rng([self.seed, seed_offset])
        X = rng.normal(1, 1, (ROWS, self.columns)) * np.linspace(0.5, 3, self.columns)
        # The first columns stay complete, so that no row has zero norm.
        X[:, 5:] *= rng.random(X[:, 5:].shape) < 0.6
        if self.has_missing:
            X[30:, 4:][rng.random(X[30:, 4:].shape) < 0.25] = np.nan
        if self.masked_column:
            X[:, 1] = np.nan
        X = X.astype(self.dtype)
        weights = rng.choice([0, 0.3, 1, 2.5], ROWS) if self.weighted else None
        return X.astype(float), KINDS[self.kind](X), weights

    def create_init(self, X):
        init = create_initial_codebook(reference.normalize_rows(X, self.metric), SHAPE).astype(
            self.dtype
        )
        return np.where(np.isnan(X).all(0), np.nan, init)

    @property
    def parameters(self):
        return {
            "grid": self.geometry[0],
            "toroidal": self.geometry[1],
            "metric": self.metric,
            "scale": self.scale,
            "feature_weight": np.linspace(2, 0.5, self.columns) if self.column_weights else None,
        }

    @property
    def tolerance(self):
        return 1e-4 if self.dtype == "f4" else 1e-6


cases = st.builds(
    Case,
    seed=st.integers(0, 999),
    kind=st.sampled_from(list(KINDS)),
    dtype=st.sampled_from(["f4", "f8"]),
    columns=st.sampled_from([7, 40, 210]),
    metric=st.sampled_from(reference.METRICS),
    scale=st.sampled_from([None, "standard", "range"]),
    geometry=st.sampled_from(reference.GRIDS),
)
ONLINE = {"algorithm": "online", "order": "given", "learning_rate": (0.4, 0.1)}


@given(cases)
def test_batch_fit_and_partial_fit_match_reference(case):
    X, data, weights = case.generate_rows()
    init = case.create_init(X)
    som = somite.SOM(init=init, epochs=2, sigma=(1.5, 0.8), subsample=False, **case.parameters)
    som.fit(data, sample_weight=weights)
    before = reference.train_batch(X, init, 1, 1.5, weights, **case.parameters)
    S, n = reference.compute_sums(X, before, weights, case.metric, som.scale_)
    H = reference.compute_influence(reference.compute_grid_distances(SHAPE, *case.geometry), 0.8)
    assert_allclose(som.codebook_, reference.smooth_sums(S, n, before, H), atol=case.tolerance)

    # One block, since each chunk or partition is a separate update.
    X, data, weights = case.generate_rows(1)
    new_sums = reference.compute_sums(X, som.codebook_, weights, case.metric, som.scale_)
    decay_factor = 0.5 ** ((ROWS if weights is None else np.count_nonzero(weights)) / 40)
    expected = reference.smooth_sums(
        decay_factor * S + new_sums[0], decay_factor * n + new_sums[1], som.codebook_, H
    )
    som = pickle.loads(pickle.dumps(som))
    som.partial_fit(data if hasattr(data, "nnz") else X, sample_weight=weights, half_life=40)
    assert_allclose(som.codebook_, expected, atol=case.tolerance)


@given(cases)
def test_online_fit_and_partial_fit_match_reference(case):
    X, data, weights = case.generate_rows()
    init = case.create_init(X)
    som = somite.SOM(init=init, steps=80, sigma=(1.5, 0.8), **ONLINE, **case.parameters)
    som.fit(data, sample_weight=weights)
    expected = reference.train_online(
        X, init, 80, (1.5, 0.8), (0.4, 0.1), weights, **case.parameters
    )
    assert_allclose(som.codebook_, expected, atol=10 * case.tolerance)

    X, data, weights = case.generate_rows(1)
    fixed = case.parameters | {"scale": None, "feature_weight": som.scale_**2}
    expected = reference.train_online(X, som.codebook_, ROWS, 0.8, 0.1, weights, **fixed)
    som = pickle.loads(pickle.dumps(som)).partial_fit(data, sample_weight=weights)
    assert_allclose(som.codebook_, expected, atol=10 * case.tolerance)


@given(cases)
def test_queries_match_brute_force(case):
    _, data, weights = case.generate_rows()
    som = somite.SOM(SHAPE, epochs=3, **case.parameters).fit(data, sample_weight=weights)
    X, data, weights = case.generate_rows(1)
    expected = reference.compute_distances(X, som.codebook_, case.metric, som.scale_)
    first, second = np.argsort(expected, kind="stable")[:, :2].T
    assert_allclose(som.distances(data), expected, atol=1e-12)
    assert_array_equal(som.predict(data), first)
    winners = som.codebook_.reshape(-1, case.columns)[first]
    assert_allclose(som.impute(data), reference.impute(X, winners, case.metric, som.scale_))
    error = np.average(expected.min(1), weights=weights)
    assert som.quantization_error(data, weights) == pytest.approx(error)
    is_not_adjacent = ~reference.compute_adjacency(SHAPE, *case.geometry)[first, second]
    assert som.topographic_error(data, weights) == pytest.approx(
        np.average(is_not_adjacent, weights=weights)
    )


@given(
    cases,
    st.sampled_from(["pca", "random", "sample"]),
    st.sampled_from([{}, ONLINE, {"algorithm": "online"}]),
)
def test_resumed_pickle_is_bit_identical(case, init, rule):
    _, data, weights = case.generate_rows()
    stored = []
    som = somite.SOM(init=init, epochs=3, **rule, **case.parameters)
    som.fit(data, sample_weight=weights, callback=lambda som, _: stored.append(pickle.dumps(som)))
    assert_same_map(pickle.loads(stored[1]).fit(data, sample_weight=weights, resume=True), som)
