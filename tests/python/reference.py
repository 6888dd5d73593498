"""A reference implementation in float64 NumPy that shares no code with the library."""

import itertools

import numpy as np

GRIDS = [("rect", False), ("rect", True), ("hex", False), ("hex", True)]
METRICS = ["euclidean", "cosine", "correlation", "manhattan", "chebyshev"]
NEIGHBORHOODS = ["gaussian", "bubble", "triangle", "epanechnikov"]
DECAYS = ["exponential", "linear", "inverse"]


def compute_positions(shape, grid="rect"):
    row, col = np.divmod(np.arange(shape[0] * shape[1]), shape[1])
    if grid == "rect":
        return np.column_stack([col, row]).astype(float)
    return np.column_stack([col + 0.5 * (row % 2), row * np.sqrt(3) / 2])


def compute_grid_distances(shape, grid="rect", toroidal=False):
    xy = compute_positions(shape, grid)
    period = np.array([shape[1], shape[0] * (np.sqrt(3) / 2 if grid == "hex" else 1)])
    images = itertools.product([-1, 0, 1] if toroidal else [0], repeat=2)
    squares = np.min([((xy[:, None] - xy + period * i) ** 2).sum(-1) for i in images], axis=0)
    return np.sqrt(np.round(squares * 4) / 4)


def compute_adjacency(shape, grid="rect", toroidal=False):
    d = compute_grid_distances(shape, grid, toroidal)
    return (d > 0) & (d < (1.5 if grid == "rect" else 1.1))


def compute_scale(X, scale=None, feature_weight=None, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    values = np.ma.masked_invalid(X[weights > 0])
    weights = weights[weights > 0]
    spread = np.ones(X.shape[1])
    if scale == "range":
        spread = np.ma.filled(values.max(0) - values.min(0), 1)
    elif scale == "standard":
        mean = np.ma.average(values, 0, weights)
        spread = np.sqrt(np.ma.filled(np.ma.average((values - mean) ** 2, 0, weights), 1))
    spread = np.where(np.ma.filled(values.max(0) == values.min(0), True), 1, spread)
    return np.sqrt(1 if feature_weight is None else np.asarray(feature_weight, float)) / spread


def compute_distances(X, codebook, metric="euclidean", scale=1.0):
    """Return `(rows, units)` distances, ignoring columns of weight 0 or NaN in the codebook."""
    W = np.asarray(codebook, float).reshape(-1, np.shape(codebook)[-1])
    used = ~np.isnan(W).all(0) & (scale != 0)
    scale = np.broadcast_to(scale, used.shape)[used]
    W = W[:, used]
    return np.array(
        [_compute_row_distances(x, W, metric, scale) for x in np.asarray(X, float)[:, used]]
    )


def _compute_row_distances(x, W, metric, scale):
    x, W, scale = (values[..., scale != 0] for values in (x, W, scale))
    observed = ~np.isnan(x)
    if not observed.any():
        return np.full(len(W), np.nan)
    if not observed.all():
        x, W, scale = x[observed], W[:, observed], scale[observed]
    if metric in ("cosine", "correlation"):
        a, b = _compute_direction(x, metric, scale), _compute_direction(W, metric, scale)
        return 1 - (a * b).sum(1)
    differences = np.abs(x - W) * scale
    if metric == "chebyshev":
        return differences.max(1)
    missing_factor = len(observed) / observed.sum()
    return (
        differences.sum(1) * missing_factor
        if metric == "manhattan"
        else np.sqrt((differences**2).sum(1) * missing_factor)
    )


def _compute_direction(vectors, metric, scale):
    return _normalize(vectors, metric, scale) * scale


def _normalize(vectors, metric, scale):
    if metric == "correlation":
        vectors = vectors - vectors[..., scale != 0][..., :1]  # A constant row becomes exactly 0.
        vectors = vectors - np.average(vectors, -1, (scale / scale.max()) ** 2, keepdims=True)
    norms = np.linalg.norm(vectors * scale, axis=-1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)


def normalize_rows(X, metric, scale=1.0):
    """Return the rows that units move toward, unscaled."""
    if metric not in ("cosine", "correlation"):
        return X
    rows = np.array(X, float).reshape(-1, X.shape[-1])
    scale = np.broadcast_to(scale, X.shape[-1])
    observed = ~np.isnan(rows) & (scale != 0)
    for row, count in zip(rows, observed.sum(1), strict=True):
        if count:
            # A row with missing values has the expected norm of those columns in a complete row.
            mask = ~np.isnan(row)
            norm = np.sqrt(count / observed.any(0).sum())
            row[mask] = norm * _normalize(row[mask], metric, scale[mask])
    return rows.reshape(X.shape)


def impute(X, winners, metric, scale):
    """Under an angular metric, each winner is first fitted to its row by least squares."""
    result = np.array(X, float)
    for row, winner in zip(result, winners, strict=True):
        mask = ~np.isnan(row)
        if metric in ("cosine", "correlation"):
            basis = np.column_stack([winner, np.full(len(row), metric == "correlation")])
            weighted = basis[mask] * scale[mask, None], row[mask] * scale[mask]
            winner = basis @ np.linalg.lstsq(*weighted)[0]
        row[~mask] = winner[~mask]
    return result


def compute_influence(d, sigma, neighborhood="gaussian", cutoff=None):
    r = d / sigma
    h = {
        "gaussian": np.exp(-(r**2) / 2),
        "bubble": 1.0 * (r <= 1),
        "triangle": np.maximum(0, 1 - r),
        "epanechnikov": np.maximum(0, 1 - r**2),
    }[neighborhood]
    return h if cutoff is None else np.where(r > cutoff, 0, h)


def compute_schedule(value, count, decay="exponential", time_constant=None):
    if np.ndim(value) == 0:
        return value * np.exp(-np.arange(count) / (time_constant or np.inf))
    start, end = value
    if decay == "inverse":
        return 1 / np.linspace(1 / start, 1 / end, count)
    return (np.linspace if decay == "linear" else np.geomspace)(start, end, count)


def compute_sums(X, W, weights=None, metric="euclidean", scale=1.0):
    """Return, per unit and column, the weighted sum and the weight of the observed values."""
    weights = np.ones(len(X)) if weights is None else weights
    winners = np.nan_to_num(compute_distances(X, W, metric, scale)).argmin(1)
    rows = normalize_rows(X, metric, scale)
    S, n = np.zeros((2, W.size // X.shape[1], X.shape[1]))
    np.add.at(S, winners, np.nan_to_num(rows) * weights[:, None])
    np.add.at(n, winners, ~np.isnan(rows) * weights[:, None])
    return S, n


def smooth_sums(S, n, W, H, mean_weight=1.0):
    denominators = H @ n
    is_updated = denominators > 1e-7 * mean_weight
    return np.where(
        is_updated, H @ S / np.where(is_updated, denominators, 1), W.reshape(S.shape)
    ).reshape(W.shape)


def train_batch(X, init, epochs, sigma, weights=None, **parameters):
    rule = _TrainingSetup(X, init, weights, **parameters)
    W = init.astype(float)
    for radius in rule.get_schedule(sigma, epochs):
        S, n = compute_sums(X, W, weights, rule.metric, rule.scale)
        W = smooth_sums(S, n, W, rule.get_influence(slice(None), radius), rule.weights.mean())
    return W


def train_online(X, init, steps, sigma, learning_rate, weights=None, **parameters):
    """Apply Kohonen's rule to the rows cyclically, in their given order."""
    rule = _TrainingSetup(X, init, weights, **parameters)
    W = init.reshape(-1, X.shape[1]).astype(float)
    rows = normalize_rows(X, rule.metric, rule.scale)
    schedule = zip(
        rule.get_schedule(sigma, steps), rule.get_schedule(learning_rate, steps), strict=True
    )
    for t, (radius, rate) in enumerate(schedule):
        i = t % len(X)
        winner = _compute_row_distances(X[i], W, rule.metric, rule.scale).argmin()
        a = 1 - (1 - rate * rule.get_influence(winner, radius)) ** rule.weights[i]
        W += a[:, None] * np.nan_to_num(rows[i] - W)
    return W.reshape(init.shape)


class _TrainingSetup:
    def __init__(
        self, X, init, weights, grid="rect", toroidal=False, metric="euclidean", **parameters
    ):
        self.metric, self.parameters = metric, parameters
        self.weights = np.ones(len(X)) if weights is None else weights
        self.scale = compute_scale(
            X, parameters.get("scale"), parameters.get("feature_weight"), weights
        )
        self.d = compute_grid_distances(init.shape[:2], grid, toroidal)

    def get_schedule(self, value, count):
        decay = self.parameters.get("decay", "exponential")
        return compute_schedule(value, count, decay, self.parameters.get("time_constant"))

    def get_influence(self, winner, sigma):
        neighborhood = self.parameters.get("neighborhood", "gaussian")
        return compute_influence(self.d[winner], sigma, neighborhood, self.parameters.get("cutoff"))
