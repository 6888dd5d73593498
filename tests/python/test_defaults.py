import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samples import generate_manifold

import somite


def get_initial_codebook(X, shape, **parameters):
    """Return the codebook after one online step at a negligible learning rate."""
    som = somite.SOM(shape, algorithm="online", steps=1, learning_rate=1e-30, **parameters)
    return som.fit(X).codebook_


@pytest.mark.parametrize("rows", [30, 400, 10_000])
@pytest.mark.parametrize(("elongation", "ratio"), [(1, 1), (50, 3)])
def test_default_shape_follows_row_count_and_principal_axes(rng, rows, elongation, ratio):
    X = np.linalg.qr(rng.normal(size=(rows, 2)))[0] * [elongation, 1]
    shape = somite.SOM(epochs=1).fit(X).shape_
    assert np.prod(shape) == pytest.approx(5 * np.sqrt(rows), rel=0.2)
    assert 0.7 * ratio <= max(shape) / min(shape) <= min(3, 1.3 * ratio)


def test_default_shape_is_capped_and_valid_for_hex_torus(X):
    assert np.prod(somite.SOM(epochs=1).fit(X, sample_weight=np.full(300, 1e9)).shape_) <= 4096
    for rows in range(1, 60, 4):
        assert somite.SOM(grid="hex", toroidal=True).fit(X[:rows]).shape_[0] % 2 == 0


def test_normalized_weights_do_not_shrink_default_shape(X):
    assert (
        somite.SOM().fit(X, sample_weight=np.full(300, 1 / 300)).shape_
        == somite.SOM().fit(X).shape_
    )


@pytest.mark.parametrize("shape", [(4, 9), (9, 4)])
@pytest.mark.parametrize("columns", [2, 6, 300])
def test_pca_init_aligns_first_axis_with_longer_side(rng, shape, columns):
    X = rng.normal(size=(500, columns)) * np.r_[20, 8, np.ones(columns - 2)]
    X = X @ np.linalg.qr(rng.normal(size=(columns, columns)))[0] + 100
    axes = np.linalg.svd(X - X.mean(0), full_matrices=False)[2]
    W = get_initial_codebook(X, shape)
    W = W if shape[1] > shape[0] else W.swapaxes(0, 1)
    for step, axis in [(W[0, -1] - W[0, 0], axes[0]), (W[-1, 0] - W[0, 0], axes[1])]:
        assert abs(step @ axis) / np.linalg.norm(step) > 0.999
    assert_allclose(W.mean((0, 1)), X.mean(0), atol=1e-6)


def test_pca_init_matches_svd_on_rows_wider_than_a_slice(rng):
    X = (rng.normal(size=(50, 2)) * [5, 2]) @ rng.normal(size=(2, 1100))
    X += 0.01 * rng.normal(size=X.shape) + 100
    _, singular_values, axes = np.linalg.svd(X - X.mean(0), full_matrices=False)
    W = get_initial_codebook(X, (2, 3))
    for step, rank in [(W[0, -1] - W[0, 0], 0), (W[-1, 0] - W[0, 0], 1)]:
        expected = 2 * singular_values[rank] / np.sqrt(len(X)) * axes[rank]
        assert_allclose(step * np.sign(step @ expected), expected, atol=1e-5)


def test_pca_init_has_fixed_sign(X):
    first = get_initial_codebook(X, (4, 6))
    for seed in range(1, 5):
        assert_allclose(get_initial_codebook(X[::-1], (4, 6), random_state=seed), first, atol=0.05)


def test_random_init_covers_data_range(X):
    W = get_initial_codebook(X, (20, 20), init="random").reshape(-1, 5)
    fractions = (W - X.min(0)) / np.ptp(X, axis=0)
    assert_allclose(fractions.min(0), 0.025, atol=0.025)
    assert_allclose(fractions.max(0), 0.975, atol=0.025)


def test_sample_init_uses_distinct_rows(X):
    D = reference.compute_distances(
        get_initial_codebook(X, (10, 10), init="sample").reshape(-1, 5), X
    )
    assert D.min(1).max() < 1e-12
    assert len(set(D.argmin(1))) == 100


@pytest.mark.parametrize("init", ["random", "sample"])
def test_random_state_determines_random_init(X, init):
    starts = [
        get_initial_codebook(X, (4, 4), init=init, random_state=seed)
        for seed in (1, 1, 2, None, None)
    ]
    assert_array_equal(starts[0], starts[1])
    assert len({start.tobytes() for start in starts}) == 4


@pytest.mark.parametrize(("init", "start"), [("pca", 10), ("random", 20), ("sample", 20)])
@pytest.mark.parametrize(("neighborhood", "end"), [("gaussian", 0.7), ("bubble", 1.5)])
def test_default_sigma_decreases_from_fraction_of_longer_side(X, init, start, neighborhood, end):
    sigma = somite.SOM((8, 40), init=init, neighborhood=neighborhood).fit(X).history_["sigma"]
    assert 0.7 * start <= sigma[0] <= 2.2 * start
    assert sigma[-1] == pytest.approx(end, rel=0.25)
    assert (np.diff(sigma) <= 0).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 2), (3, 3)])
@pytest.mark.parametrize("neighborhood", ["gaussian", "triangle"])
def test_default_sigma_never_increases_on_small_map(X, shape, neighborhood):
    assert (
        np.diff(somite.SOM(shape, neighborhood=neighborhood).fit(X).history_["sigma"]) <= 0
    ).all()


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("init", ["pca", "random", "sample"])
@pytest.mark.parametrize("neighborhood", reference.NEIGHBORHOODS)
def test_default_fit_preserves_topology_of_uniform_square(rng, algorithm, init, neighborhood):
    X = rng.random((2000, 2))
    som = somite.SOM((10, 10), algorithm=algorithm, init=init, neighborhood=neighborhood).fit(X)
    assert som.topographic_error(X) < 0.05
    assert som.quantization_error(X) < 0.055  # The best 100 points have an error of 0.038.


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("weight", [1 / 2000, 1e6])
def test_default_fit_is_invariant_to_weight_scale(rng, algorithm, weight):
    X, som = rng.random((2000, 2)), somite.SOM((8, 8), algorithm=algorithm)
    expected = som.fit(X).quantization_error(X)
    som.fit(X, sample_weight=np.full(2000, weight))
    assert som.quantization_error(X) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_skipped_rows_do_not_shorten_default_training(rng, algorithm):
    X, som = rng.random((30_000, 2)), somite.SOM((8, 8), algorithm=algorithm)
    is_used = np.arange(30_000) % 100 == 0
    limit = 1.1 * som.fit(X[is_used]).quantization_error(X[is_used])
    assert som.fit(X, sample_weight=is_used).quantization_error(X[is_used]) < limit
    assert som.fit(np.where(is_used[:, None], X, np.nan)).quantization_error(X[is_used]) < limit


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_constant_columns_stay_exact(X, algorithm, dtype):
    X = np.c_[X, np.zeros(300), np.full(300, 0.1)].astype(dtype)
    som = somite.SOM((5, 6), algorithm=algorithm).fit(X)
    assert (som.codebook_[..., -2:] == X[0, -2:]).all()


EDGE_CASES = {
    "one row": np.array([[1.0, 2.0, 3.0]]),
    "two rows": np.array([[1.0, 2.0], [3.0, 5.0]]),
    "one column": np.linspace(0, 1, 50)[:, None],
    "all equal": np.full((20, 3), 0.1),
    "all zero": np.zeros((20, 3)),
    "constant column": np.c_[generate_manifold(50, 2), np.full(50, 0.1)],
    "a line": np.outer(np.arange(40.0), [1, 2, 3]),
    "more columns than rows": generate_manifold(4, 500),
    "large offset": generate_manifold(50, 3) + 1e12,
    "tiny": generate_manifold(50, 3) * 1e-100,
    "huge": generate_manifold(50, 3) * 1e100,
    "huge float32": (generate_manifold(50, 3) * 1e37).astype(np.float32),
    "tiny float32": (generate_manifold(50, 3) * 1e-36).astype(np.float32),
}


@pytest.mark.parametrize("name", EDGE_CASES)
@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("scale", [None, "standard"])
def test_degenerate_and_extreme_data_give_finite_accurate_map(name, algorithm, scale):
    X = EDGE_CASES[name]
    for shape, init in [(None, "pca"), ((9, 9), "pca"), ((9, 9), "sample"), ((9, 9), "random")]:
        som = somite.SOM(shape, algorithm=algorithm, scale=scale, init=init).fit(X)
        assert np.isfinite(som.codebook_).all()
        assert_allclose(som.scale_, reference.compute_scale(X.astype(float), scale), rtol=1e-3)
        to_mean = reference.compute_distances(X, X.mean(0, dtype=float), scale=som.scale_).mean()
        assert som.quantization_error(X) <= (0.7 * to_mean if np.ptp(X, axis=0).any() else 1e-14)


def test_single_unit_map_has_zero_topographic_error(X):
    som = somite.SOM((1, 1)).fit(X)
    assert_allclose(som.codebook_[0, 0], X.mean(0))
    assert som.topographic_error(X) == 0
    assert som.umatrix().shape == (1, 1)
