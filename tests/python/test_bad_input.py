import numpy as np
import pytest
from numpy.testing import assert_array_equal

import somite
from somite._data import Block

QUERIES = [
    "predict", "transform", "nearest", "distances", "quantize", "impute", "score", "score_samples",
    "quantization_error", "topographic_error", "hits", "accumulate",
]  # fmt: skip
ONLINE = {"algorithm": "online"}


@pytest.fixture
def som(X):
    """A fitted map, which the test must leave unchanged."""
    som = somite.SOM((4, 4)).fit(X)
    codebook, winners = som.codebook_.copy(), som.predict(X)
    yield som
    assert_array_equal(som.set_params(n_threads=None).codebook_, codebook)
    assert_array_equal(som.predict(X), winners)


@pytest.mark.parametrize("method", ["fit", "partial_fit", *QUERIES])
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_error_names_row_and_column(som, X, method, value):
    rows = X.copy()
    rows[217, 3] = value
    rows[217, 1] = np.nan
    with pytest.raises(ValueError, match=r"row 217\b.*column 3\b"):
        getattr(som, method)(rows)
    with pytest.raises(ValueError, match=r"row 0\b.*column 3\b"):
        getattr(som, method)(rows[217:218])


@pytest.mark.parametrize("parameters", [{}, {"metric": "chebyshev"}, {**ONLINE, "steps": 10}])
def test_first_infinity_is_reported_despite_subsampling(rng, parameters):
    X = rng.random((200_000, 2), np.float32)
    X[[123_456, 190_000], 1] = np.inf
    with pytest.raises(ValueError, match=r"row 123,?456\b"):
        somite.SOM((3, 3), **parameters).fit(X)


def test_error_reports_row_index_beyond_32_bits(som):
    with pytest.raises(ValueError, match=f"row {2**33 + 1}"):
        som._model.predict(Block(np.array([[0.0] * 5, [np.inf] * 5]), None, 2**33))


@pytest.mark.parametrize("method", ["partial_fit", *QUERIES])
def test_column_count_error_names_both_counts(som, X, method):
    with pytest.raises(ValueError, match=r"\b4\b.*\b5\b|\b5\b.*\b4\b"):
        getattr(som, method)(X[:, :4])


@pytest.mark.parametrize("method", ["fit", "predict", "hits"])
@pytest.mark.parametrize(
    ("rows", "error", "cause"),
    [
        (np.zeros(6), ValueError, "Reshape your data"),
        (np.zeros((2, 0, 5)), ValueError, "column"),
        (np.zeros((3, 0)), ValueError, "column"),
        (3.0, ValueError, "2-D"),
        ([[1, 2, 3, 4, 5], [1]], ValueError, "inhomogeneous"),
        ([["a"] * 5], TypeError, "text"),
        (np.array([["1.5", 1, 1, 1, 1]], object), TypeError, "text"),
        (np.zeros((2, 5), complex), TypeError, "complex"),
        (np.zeros((2, 5), "datetime64[D]"), TypeError, "datetime"),
        ([[np.datetime64("2020"), 1, 1, 1, None]], TypeError, "datetime"),
        ([[1j, 1, 1, 1, None]], TypeError, "real numbers.*complex"),
        ([[10**400, 1, 1, 1, 1]], ValueError, "float64"),
        (None, TypeError, "NoneType"),
        ((row for row in []), TypeError, "generator.*Chunks"),
    ],
)
def test_non_tabular_or_non_numeric_input_is_rejected(som, method, rows, error, cause):
    with pytest.raises(error, match=cause):
        getattr(som, method)(rows)


@pytest.mark.parametrize("method", ["fit", "quantization_error", "topographic_error"])
@pytest.mark.parametrize("rows", [np.zeros((0, 5)), np.full((3, 5), np.nan)])
def test_input_without_observed_rows_is_rejected(som, method, rows):
    with pytest.raises(ValueError, match="no row"):
        getattr(som, method)(rows)


@pytest.mark.parametrize("method", ["fit", "partial_fit", "accumulate", "quantization_error"])
@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_invalid_weight_error_names_row(som, X, method, weight):
    with pytest.raises(ValueError, match=r"(?s)(?=.*weight)(?=.*row 7\b)"):
        getattr(som, method)(X, sample_weight=np.where(np.arange(300) == 7, weight, 1))


@pytest.mark.parametrize(
    "weights", [np.zeros(300), np.full(300, 1e-320), np.ones(299), np.ones((300, 1)), [], 2.0]
)
def test_weights_of_wrong_shape_or_all_zero_are_rejected(som, X, weights):
    with pytest.raises(ValueError, match="weight"):
        som.fit(X, sample_weight=weights)


@pytest.mark.parametrize(("metric", "value"), [("cosine", 0), ("correlation", 0.1)])
@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_zero_norm_training_row_error_names_row(X, metric, value, algorithm):
    fitted = somite.SOM((3, 3), metric=metric, algorithm=algorithm).fit(X)
    X[11] = value
    for train in (fitted.fit, fitted.partial_fit):
        with pytest.raises(ValueError, match=r"row 11\b"):
            train(X)


@pytest.mark.parametrize("size", [1e-170, 1e170])
def test_spread_whose_square_exceeds_float64_range_is_rejected(som, X, size):
    with pytest.raises(ValueError, match=r"float64|range"):
        som.fit(X * size)


@pytest.mark.parametrize(
    ("name", "value", "other_parameters"),
    [
        *[("shape", shape, {}) for shape in [(0, 3), (3, -1), (10**5, 10**5), (2**62, 4)]],
        ("grid", "square", {}),
        ("toroidal", True, {"grid": "hex", "shape": (3, 4)}),
        ("algorithm", "fast", {}),
        *[("epochs", epochs, {}) for epochs in [0, -1, 10**30]],
        ("steps", 0, ONLINE),
        ("steps", 10, {**ONLINE, "epochs": 2}),
        *[("sigma", s, {}) for s in [0, -1, np.nan, np.inf, (2, 0), (np.nan, 1)]],
        *[("learning_rate", rate, ONLINE) for rate in [0, 1.5, np.nan, (0.5, -1)]],
        ("decay", "fast", {}),
        ("time_constant", 0, {"sigma": 2}),
        ("time_constant", 5, {"sigma": (2, 1)}),
        ("neighborhood", "mexican_hat", {}),
        *[("cutoff", cutoff, {}) for cutoff in [-1, np.nan]],
        ("order", "sorted", ONLINE),
        ("metric", "hamming", {}),
        ("scale", "minmax", {}),
        *[("feature_weight", w, {}) for w in [[1], [], [0] * 5, [-1] * 5, [np.nan] * 5, 2]],
        *[("init", init, {}) for init in ["best", "given", np.zeros((16, 5)), np.zeros((2, 8, 5))]],
        ("init", np.zeros((4, 4, 3)), {}),
        ("init", np.full((4, 4, 5), np.inf), {}),
        ("init", np.full((4, 4, 5), np.nan), {}),
        ("random_state", -1, {}),
        *[("n_threads", n_threads, {}) for n_threads in [0, -1]],
        ("verbose", "loud", {}),
        # These values are valid, but do not apply to the algorithm.
        ("steps", 100, {}),
        ("learning_rate", 0.1, {}),
        ("order", "given", {}),
        ("subsample", False, ONLINE),
    ],
)
def test_invalid_parameter_value_error_names_parameter(som, X, name, value, other_parameters):
    with pytest.raises(ValueError, match={"toroidal": "even"}.get(name, name)):
        som.set_params(**{name: value}, **other_parameters).fit(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("shape", shape) for shape in [5, (2.5, 3), (np.float32(2.5), 3), (1, 2, 3), "10x10"]],
        *[("sigma", sigma) for sigma in ["2", (1, 2, 3), (1, None), []]],
        ("grid", 1),
        ("toroidal", "no"),
        ("subsample", None),
        *[("epochs", epochs) for epochs in [2.5, np.float32(2.5), True]],
        ("scale", True),
        ("feature_weight", "abc"),
        ("init", None),
        ("random_state", "seed"),
    ],
)
def test_invalid_parameter_type_error_names_parameter(som, X, name, value):
    with pytest.raises(TypeError, match=name):
        som.set_params(**{name: value}).fit(X)


def test_numpy_scalars_and_lists_are_accepted_as_parameters(X):
    som = somite.SOM([np.int32(3), 4], toroidal=np.True_, epochs=np.int8(2), sigma=np.array([2, 1]))
    assert som.fit(X).history_["sigma"].tolist() == [2, 1]


def test_map_exceeding_memory_is_rejected(som):
    with pytest.raises(ValueError, match=r"memory|large"):
        som.set_params(shape=(4000, 4000)).fit(np.eye(2, 100_000))


@pytest.mark.parametrize("k", [0, -1, 17, 10**15])
def test_nearest_rejects_k_out_of_range(som, X, k):
    with pytest.raises(ValueError, match=r"\bk\b"):
        som.nearest(X, k)


@pytest.mark.parametrize(
    ("weights", "parameters"),
    [
        (np.zeros((4, 2)), {}),
        (np.zeros((4, 2)), {"shape": (3, 3)}),
        (np.zeros((2, 3, 1)), {"shape": (3, 2)}),
        (np.zeros((2, 3, 1)), {"shape": 6}),
        (np.zeros((2, 2, 0)), {}),
        ([[[0.0], [np.inf]]], {}),
        ([[[0.0], [np.nan]]], {}),
    ],
)
def test_invalid_codebook_is_rejected(weights, parameters):
    with pytest.raises(ValueError, match=r"codebook|no columns"):
        somite.SOM.from_codebook(weights, **parameters)


@pytest.mark.parametrize("method", QUERIES)
def test_unfitted_map_raises_not_fitted_error(X, method):
    with pytest.raises(somite.NotFittedError, match="call fit"):
        getattr(somite.SOM(), method)(X)
    assert not hasattr(somite.SOM(), "codebook_")
