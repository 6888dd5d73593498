"""Float64 brute force for layers, Tanimoto and DTW, written from their definitions."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def compute_tanimoto(row, units):
    dots = units @ row
    denominators = row @ row + (units**2).sum(axis=1) - dots
    return 1 - np.divide(dots, denominators, np.ones(len(units)), where=denominators > 0)


def compute_cosine(row, units):
    norms = np.linalg.norm(row) * np.linalg.norm(units, axis=1)
    return 1 - np.divide(units @ row, norms, np.zeros(len(units)), where=norms > 0)


def compute_warping_costs(rows, units, window):
    """Return `[i + 1, j + 1, row, unit]`: the least cost of a path that ends at cell `(i, j)`."""
    length = rows.shape[1]
    costs = np.full((length + 1, length + 1, len(rows), len(units)), np.inf)
    costs[0, 0] = 0
    for i in range(length):
        for j in range(max(i - window, 0), min(i + window + 1, length)):
            best = np.minimum(np.minimum(costs[i, j], costs[i, j + 1]), costs[i + 1, j])
            costs[i + 1, j + 1] = best + np.nan_to_num((rows[:, i, None] - units[:, j]) ** 2)
    return costs


def find_warping_path(row, unit, window):
    """Return the cells `(i, j)` of the best path. Ties prefer the diagonal, then a step in `i`."""
    costs = compute_warping_costs(row[None], unit[None], window)[..., 0, 0]
    i = j = len(row)
    path = []
    while i > 0:
        path.append((i - 1, j - 1))
        i, j = min([(i - 1, j - 1), (i - 1, j), (i, j - 1)], key=costs.__getitem__)
    return path


def compute_layer_distances(metric, rows, units, scale, window=None):
    """Return `d` for each row and unit: squared if Euclidean, and NaN for a row without values."""
    is_used = (scale > 0) & ~np.isnan(units[0])
    rows, units, scale = rows[:, is_used], units[:, is_used], scale[is_used]
    distances = np.full((len(rows), len(units)), np.nan)
    if metric == "dtw":
        window = max(len(scale) // 10, 1) if window is None else window
        costs = compute_warping_costs(rows * scale, units * scale, window)[-1, -1]
    for i in np.flatnonzero(~np.isnan(rows).all(axis=1)):
        observed = ~np.isnan(rows[i])
        x, w, s = rows[i, observed], units[:, observed], scale[observed]
        factor = len(observed) / observed.sum()
        match metric:
            case "euclidean":
                distances[i] = factor * (((x - w) * s) ** 2).sum(axis=1)
            case "manhattan":
                distances[i] = factor * np.abs((x - w) * s).sum(axis=1)
            case "chebyshev":
                distances[i] = np.abs((x - w) * s).max(axis=1)
            case "tanimoto":
                distances[i] = compute_tanimoto(x * s, w * s)
            case "cosine":
                distances[i] = compute_cosine(x * s, w * s)
            case "correlation":
                x, w = x - x[0], w - w[:, :1]
                means = np.average(x, weights=s**2), np.average(w, 1, s**2, keepdims=True)
                distances[i] = compute_cosine((x - means[0]) * s, (w - means[1]) * s)
            case "dtw":
                distances[i] = np.sqrt(factor * costs[i])
    return distances


def compute_distances(som, rows, units=None):
    """Return the distances that `som` must report. Its layers must have lists of indices."""
    rows = np.asarray(rows, np.float64)
    units = np.asarray(som.codebook_ if units is None else units, np.float64)
    units, scale = units.reshape(-1, rows.shape[1]), som.scale_
    if callable(som.metric):
        distances = som.metric(rows * scale, np.nan_to_num(units) * scale)
        return np.where(np.isnan(rows).all(axis=1, keepdims=True), np.nan, distances)
    if som.layers is None:
        return compute_layer_distances(som.metric, rows, units, scale, som.dtw_window)
    terms = []
    for layer, factor in zip(som.layers, som.layer_scale_, strict=True):
        c = list(layer.columns)
        arguments = rows[:, c], units[:, c], scale[c], som.dtw_window
        terms.append(factor * compute_layer_distances(layer.metric, *arguments))
    return np.where(np.isnan(terms).all(axis=0), np.nan, np.nansum(terms, axis=0))


def assert_search_is_exact(som, rows, query=None, k=3):
    """Compare every kind of query on `query`, by default `rows`, with brute force on `rows`."""
    query = rows if query is None else query
    expected = compute_distances(som, rows)
    actual = som.distances(query)
    assert_allclose(actual, expected, rtol=1e-11, atol=1e-13)
    order = np.where(np.isnan(actual), -1, np.argsort(actual, axis=1, kind="stable"))
    for count in 1, k, actual.shape[1]:
        distances, units = som.nearest(query, count)
        assert_array_equal(units, order[:, :count])
        assert_allclose(distances, np.sort(actual, axis=1)[:, :count], rtol=1e-11)
    assert_array_equal(som.predict(query), order[:, 0])
    assert [som.predict(query[i : i + 1])[0] for i in range(4)] == list(order[:4, 0])


def compute_canberra(rows, units):
    """A callable metric, which skips missing values."""
    rows = rows[:, None]
    return np.nansum(np.abs(rows - units) / (np.abs(rows) + np.abs(units) + 1), axis=2)
