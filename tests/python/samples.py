"""Data and initial codebooks shared by several tests."""

import numpy as np

import somite


def create_initial_codebook(X, shape, seed=1):
    """Return a codebook near the rows, in which no two units tie."""
    rng = np.random.default_rng(seed)
    units = np.nan_to_num(X[rng.integers(len(X), size=shape[0] * shape[1])]).astype(float)
    return (units + rng.normal(size=units.shape) * 0.3).reshape(*shape, -1)


def add_missing_values(X, fraction=0.2, seed=2):
    """Return a copy with values missing at random, but no all-missing row."""
    rng = np.random.default_rng(seed)
    is_missing = rng.random(X.shape) < fraction
    is_missing[np.arange(len(X)), rng.integers(X.shape[1], size=len(X))] = False
    return np.where(is_missing, np.nan, X).astype(X.dtype)


def generate_manifold(row_count, column_count, seed=3, noise=0.02):
    """Return rows near a smooth two-dimensional manifold."""
    rng = np.random.default_rng(seed)
    angles = rng.random((row_count, 2)) @ rng.normal(size=(2, column_count)) * 2
    angles += rng.random(column_count) * 6
    return np.sin(angles) + rng.normal(size=angles.shape) * noise


def split_into_chunks(X, size):
    return somite.Chunks(lambda: (X[i : i + size] for i in range(0, X.shape[0], size)))


def assert_same_map(a, b, tolerance=0.0):
    """With `tolerance=0` the maps must be bit-identical."""
    assert a.shape_ == b.shape_
    atol = tolerance * np.nanmax(np.abs(b.codebook_))
    np.testing.assert_allclose(a.codebook_, b.codebook_, rtol=0, atol=atol)
    np.testing.assert_allclose(a.scale_, b.scale_, rtol=tolerance)
