"""Edge cases of the search, checked against brute force. A subprocess can set SOMITE_SIMD."""

import numpy as np
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samples import add_missing_values, generate_manifold

import somite


def assert_exact_search(X, W, metric="euclidean", exact=False, **parameters):
    """Check all rows, a small batch and single rows, which may take different code paths.

    Unless the arithmetic is `exact`, units may swap whose distances differ by float64's rounding.
    """
    som = somite.SOM.from_codebook(W, metric=metric, **parameters)
    D = reference.compute_distances(X, W, metric, som.scale_)
    order = np.argsort(D, axis=1, kind="stable")[:, :3]
    expected_distances = np.take_along_axis(D, order, axis=1)
    atol = 1e-14 if metric in ("cosine", "correlation") else 0
    distances, units = som.nearest(X, order.shape[1])
    assert_allclose(distances, expected_distances, rtol=1e-13, atol=atol)
    single_row_winners = np.concatenate([som.predict(row[None]) for row in X[:20]])
    results = [units, som.nearest(X, min(2, D.shape[1]))[1]]
    results += [
        winners[:, None] for winners in (som.predict(X), som.predict(X[:7]), single_row_winners)
    ]
    for result in results:
        rows, k = result.shape
        assert_array_equal(result, units[:rows, :k])
        assert_allclose(
            np.take_along_axis(D[:rows], result, 1), expected_distances[:rows, :k], 1e-14, atol
        )
        if exact:
            assert_array_equal(result, order[:rows, :k])


def check_partial_simd_registers(rng):
    for units, columns in [(1, 1), (2, 3), (7, 1), (17, 5), (33, 31), (65, 2), (97, 67), (5, 300)]:
        for dtype in (np.float32, np.float64):
            X = rng.normal(size=(53, columns)).astype(dtype)
            W = rng.normal(size=(1, units, columns)).astype(dtype)
            for metric in reference.METRICS if columns > 2 else ["euclidean", "manhattan"]:
                assert_exact_search(X, W, metric)


def check_large_offsets(rng):
    for offset, dtype in [(100, np.float32), (1e5, np.float32), (1e9, float), (-1e14, float)]:
        X = (rng.normal(size=(150, 20)) + offset).astype(dtype)
        W = (rng.normal(size=(6, 7, 20)) + offset).astype(dtype)
        for metric in ["euclidean", "manhattan", "chebyshev", "cosine"]:
            assert_exact_search(X, W, metric)


def check_extreme_magnitudes(rng):
    for size, dtype in [(1e-42, "f4"), (1e-25, "f4"), (1e30, "f4"), (1e-120, "f8"), (1e120, "f8")]:
        X = (rng.normal(size=(80, 9)) * size).astype(dtype)
        W = (rng.normal(size=(5, 8, 9)) * size).astype(dtype)
        for metric in reference.METRICS:
            assert_exact_search(X, W, metric)


def check_mixed_magnitudes(rng):
    X = rng.normal(size=(200, 12)) * 10.0 ** rng.integers(-50, 50, (200, 1))
    W = rng.normal(size=(8, 8, 12))
    for metric in reference.METRICS:
        assert_exact_search(X, W, metric)
        assert_exact_search(X, W * 10.0 ** rng.integers(-20, 20, (8, 8, 1)), metric)
    assert_exact_search(X, W, feature_weight=10.0 ** rng.integers(-30, 30, 12))


def check_tie_breaking(rng):
    for columns in (1, 3, 40):
        X = rng.integers(0, 3, (400, columns)).astype(np.uint8)
        W = rng.integers(0, 3, (12, 12, columns)).astype(np.float32)
        W[6:] = W[:6]
        for metric in ["euclidean", "manhattan", "chebyshev"]:
            assert_exact_search(X, W, metric, exact=True)
            assert_exact_search(X, np.ones_like(W), metric, exact=True)


def check_differences_below_float32_precision(rng):
    W = np.repeat(rng.normal(size=(6, 1, 24)), 10, axis=1) + rng.normal(size=(6, 10, 24)) * 1e-10
    for metric in reference.METRICS:
        assert_exact_search(rng.normal(size=(200, 24)), W, metric)


def check_rows_at_units_and_midpoints(rng):
    W = generate_manifold(400, 48).astype(np.float32)
    midpoints = (W[rng.integers(400, size=300)] + W[rng.integers(400, size=300)]) / 2
    assert_exact_search(np.concatenate([W, midpoints]), W.reshape(20, 20, 48))


def check_missing_values(rng):
    for columns, offset in [(3, 0), (37, 0), (37, 1e6)]:
        X = add_missing_values(rng.normal(size=(120, columns)) + offset, 0.3)
        X[::2] = rng.normal(size=(60, columns)) + offset
        W = rng.normal(size=(7, 9, columns)) + offset
        for metric in ["euclidean", "manhattan", "chebyshev", "cosine"]:
            assert_exact_search(X, W, metric, feature_weight=rng.random(columns) + 0.1)
    assert_exact_search(
        add_missing_values(rng.normal(size=(120, 37))), rng.normal(size=(7, 9, 37)), "correlation"
    )


def check_trained_maps(rng):
    for columns, side, metric in [(3, 40, "euclidean"), (160, 20, "euclidean"), (96, 18, "cosine")]:
        X = generate_manifold(2500, columns).astype(np.float32)
        W = somite.SOM((side, side), metric=metric, epochs=5).fit(X).codebook_
        X[::50] *= rng.choice([-1, 30, 1e6], (50, 1))
        assert_exact_search(X, W, metric)


def check_distant_units(rng):
    """Some units are on a few rays out of the others, and some rows along or beside those rays."""
    for columns, metric in [(2, "euclidean"), (24, "euclidean"), (5, "manhattan")]:
        rays = rng.normal(size=(3, columns)) / np.sqrt(columns)
        X, W = rng.normal(size=(2, 300, columns))
        W[::4] += rays[rng.integers(3, size=75)] * 10 ** rng.uniform(0.5, 9, (75, 1))
        X[::2] += rays[rng.integers(3, size=150)] * 10 ** rng.uniform(0, 2.5, (150, 1))
        assert_exact_search(X.astype("f4"), W.astype("f4").reshape(15, 20, -1), metric)
    X, W = rng.normal(size=(40, 3)).astype("f4"), rng.normal(size=(6, 6, 3)).astype("f4")
    W[0, :2, 0] = X[:2, 0] = 3e38, -3e38
    assert_exact_search(add_missing_values(X, 0.1), W)


def check_overflow_in_column_of_zero_weight(rng):
    X, W = rng.normal(size=(2, 100, 4)).astype("f4")
    X[:, 0] = W[:, 0] = 3e38
    W[::7, 0] = -3e38
    for metric in ["euclidean", "manhattan"]:
        assert_exact_search(X, W[None], metric, feature_weight=[0, 1, 1, 1])


def check_distance_matrix_bits(rng):
    for columns in (1, 7, 8, 21, 128, 129):
        X, W = rng.normal(size=(9, columns)), rng.normal(size=(1, 37, columns))
        for metric, order in [("euclidean", 2), ("manhattan", 1), ("chebyshev", np.inf)]:
            som = somite.SOM.from_codebook(W, metric=metric, feature_weight=rng.random(columns))
            expected = np.linalg.norm((X[:, None] - W) * som.scale_, order, axis=2)
            assert_array_equal(som.distances(X).reshape(9, 37), expected)


def check_uniform_noise(rng):
    assert_exact_search(rng.random((2000, 100), np.float32), rng.random((16, 16, 100), np.float32))


CASES = [
    check_partial_simd_registers,
    check_large_offsets,
    check_extreme_magnitudes,
    check_mixed_magnitudes,
    check_tie_breaking,
    check_differences_below_float32_precision,
    check_rows_at_units_and_midpoints,
    check_missing_values,
    check_trained_maps,
    check_distant_units,
    check_overflow_in_column_of_zero_weight,
    check_distance_matrix_bits,
    check_uniform_noise,
]
