import itertools
import tracemalloc

import numpy as np
import pytest
from analysis_cases import (
    LAYOUTS,
    METRICS,
    Layout,
    compute_scaled_distances,
    every_form,
    every_layout,
    generate_blobs,
    get_unit_vectors,
    split_into_chunks,
    to_named_frame,
)
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import floyd_warshall
from sklearn import manifold
from sklearn.metrics.pairwise import nan_euclidean_distances

from somite import SOM, metrics

NAN = np.nan
ROW_MEASURES = [name for name in metrics.__all__ if name != "topographic_product"]
CASES = [(layout, "euclidean") for layout in LAYOUTS] + [(LAYOUTS[1], m) for m in METRICS[1:]]


def compute_measure(name, som, X, **options):
    result = getattr(metrics, name)(som, X, **options)
    return result.toarray() if sparse.issparse(result) else result


def create_chain(*values, **parameters):
    return SOM.from_codebook(np.array(values, float).reshape(1, -1, 1), **parameters)


@pytest.fixture(scope="module")
def rows():
    return np.random.default_rng(0).standard_normal((120, 4)) * [1, 20, 0.1, 3]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0]}-{case[1]}")
def case(request, rows):
    layout, metric = request.param
    return layout, SOM(*layout, metric=metric, scale="standard").fit(rows)


def test_trustworthiness_and_preservation_match_scikit_learn_without_ties():
    rng = np.random.default_rng(0)
    # A Golomb ruler: all differences are distinct.
    ruler = [0, 1, 4, 13, 28, 33, 47, 54, 64, 70, 72]
    codebook = rng.standard_normal((1, 73, 3))
    som = SOM.from_codebook(codebook, feature_weight=[1, 4, 9])
    X = codebook[0, ruler]
    data, grid = X * [1, 2, 3], np.c_[ruler]
    for k in 1, 3, 5:
        assert_allclose(
            metrics.trustworthiness(som, X, k), manifold.trustworthiness(data, grid, n_neighbors=k)
        )
        assert_allclose(
            metrics.neighborhood_preservation(som, X, k),
            manifold.trustworthiness(grid, data, n_neighbors=k),
        )


def compute_mean_over_tie_orders(selection, ranking, k):
    """Venna and Kaski's sum, with every order of the rows tried as the one that breaks ties."""
    n = len(selection)
    orders = np.array(list(itertools.permutations(range(n - 1))))
    total = 0
    for i in range(n):
        selected, ranked = (
            np.lexsort(np.broadcast_arrays(orders, np.delete(each[i], i))).argsort() + 1
            for each in (selection, ranking)
        )
        total += (selected <= k).mean(axis=0) @ np.maximum(ranked - k, 0).mean(axis=0)
    return 1 - 2 * total / (n * k * (2 * n - 3 * k - 1))


def test_tied_rows_give_mean_over_their_orders(case, rows):
    layout, som = case
    X = np.r_[rows[:4], rows[:1], rows[:2] + 1e-3 * rows[5:7]]
    winners = som.predict(X)
    grid, data = layout.distances()[np.ix_(winners, winners)], compute_scaled_distances(som, X, X)
    assert_allclose(metrics.trustworthiness(som, X, 2), compute_mean_over_tie_orders(grid, data, 2))
    assert_allclose(
        metrics.neighborhood_preservation(som, X, 2), compute_mean_over_tie_orders(data, grid, 2)
    )


@pytest.mark.parametrize("name", ["trustworthiness", "neighborhood_preservation"])
def test_sample_of_sorted_rows_approximates_full_measure(name):
    X = np.random.default_rng(0).random((1500, 4))
    X = X[np.argsort(X[:, 0])]
    som = SOM((8, 8)).fit(X)
    sampled = compute_measure(name, som, X, max_rows=500)
    assert sampled == pytest.approx(compute_measure(name, som, X, max_rows=None), abs=0.03)
    assert sampled == compute_measure(name, som, split_into_chunks(X), max_rows=500)


def test_kaski_lagus_follows_chain_around_fold():
    # The row is 0.25 from unit 0, and unit 2 comes second: the path there is 10 + 9.
    assert metrics.kaski_lagus(create_chain(0, 10, 1, 30), [[0.25]]) == 19.25
    assert metrics.kaski_lagus(create_chain(0, 10, 1, toroidal=True), [[0.25]]) == 1.25


def test_kaski_lagus_handles_duplicate_units_and_long_paths():
    assert metrics.kaski_lagus(create_chain(0, 10, 10, 1), [[0.25]]) == 19.25
    assert metrics.kaski_lagus(create_chain(0, *range(10, 110), 1), [[0.25]]) == 0.25 + 109 + 108


def test_kaski_lagus_terminates_when_all_edge_lengths_are_zero():
    som = SOM.from_codebook(np.tile([1.0, 0], (3, 3, 1)), metric="cosine")
    assert metrics.kaski_lagus(som, [[0, 1]]) == 1


def test_kaski_lagus_matches_floyd_warshall(case, rows):
    layout, som = case
    steps = compute_scaled_distances(som, get_unit_vectors(som), get_unit_vectors(som))
    paths = floyd_warshall(sparse.csr_array(steps * layout.adjacency()))
    distances = compute_scaled_distances(som, rows, get_unit_vectors(som))
    first, second = np.argsort(distances)[:, :2].T
    expected = np.mean(distances.min(axis=1) + paths[first, second])
    assert_allclose(metrics.kaski_lagus(som, rows), expected)


def test_topographic_product_matches_published_formula(case):
    layout, som = case
    data, grid = (
        compute_scaled_distances(som, get_unit_vectors(som), get_unit_vectors(som)),
        layout.distances(),
    )
    logs = []
    for j, (v, a) in enumerate(zip(data, grid, strict=True)):
        others = [unit for unit in range(len(v)) if unit != j]
        by_grid = sorted(others, key=lambda unit, a=a, v=v: (a[unit], v[unit]))
        by_data = sorted(others, key=lambda unit, a=a, v=v: (v[unit], a[unit]))
        q = v[by_grid] / v[by_data] * a[by_grid] / a[by_data]
        logs += [np.log(np.prod(q[:k]) ** (1 / (2 * k))) for k in range(1, len(v))]
    assert_allclose(metrics.topographic_product(som), np.mean(logs))


def test_topographic_product_sign_indicates_dimension_mismatch():
    square = np.random.default_rng(0).random((1000, 2))
    assert metrics.topographic_product(create_chain(*range(9))) == 0
    assert metrics.topographic_product(SOM((1, 64)).fit(square)) < -0.02
    assert metrics.topographic_product(SOM((8, 8)).fit(square * [1, 0.01])) > 0.02


def test_topographic_product_is_accurate_when_sampled_and_finite_with_duplicates():
    som = SOM((1, 400)).fit(np.random.default_rng(0).random((2000, 2)))
    whole = metrics.topographic_product(som, max_units=None)
    assert metrics.topographic_product(som, max_units=100) == pytest.approx(whole, rel=0.15)
    assert metrics.topographic_product(create_chain(0, 0, 1, 2)) == pytest.approx(0, abs=0.05)


def test_distortion_matches_worked_example():
    som = create_chain(0, 2, 5, neighborhood="triangle")
    assert metrics.distortion(som, [[0.5]], sigma=2) == 0.5**2 + 0.5 * 1.5**2


@pytest.mark.parametrize("sigma", [None, 0.3, 3])
def test_distortion_equals_sum_over_all_units(case, rows, sigma):
    layout, som = case
    distances = compute_scaled_distances(som, rows, get_unit_vectors(som))
    radius = sigma or som.history_["sigma"][-1]
    influence = np.exp(-0.5 * (layout.distances()[distances.argmin(axis=1)] / radius) ** 2)
    expected = (influence * distances**2).sum(axis=1).mean()
    assert_allclose(metrics.distortion(som, rows, sigma), expected, rtol=1e-6)


@pytest.mark.parametrize("toroidal", [False, True])
def test_distortion_includes_whole_support_on_large_map(toroidal):
    layout, rng = Layout((30, 27), "hex", toroidal), np.random.default_rng(0)
    som = SOM.from_codebook(rng.random((30, 27, 2)), **layout._asdict(), neighborhood="bubble")
    X = rng.random((200, 2))
    distances = compute_scaled_distances(som, X, get_unit_vectors(som))
    in_support = layout.distances()[distances.argmin(axis=1)] <= 7.9
    assert_allclose(metrics.distortion(som, X, 7.9), (in_support * distances**2).sum(axis=1).mean())


@pytest.mark.parametrize("name", metrics.__all__)
def test_swapped_arguments_raise_type_error(rows, name):
    with pytest.raises(TypeError, match=r"must be a somite\.SOM, not ndarray"):
        compute_measure(name, rows, create_chain(0, 1))


def test_pmatrix_counts_rows_within_pareto_radius(case, rows):
    _, som = case
    between = np.sort(compute_scaled_distances(som, rows, rows))
    radius = np.median(between[:, 4])  # 20.13% of a sixth of 119 rows, rounded up.
    expected = (compute_scaled_distances(som, rows, get_unit_vectors(som)) <= radius).sum(axis=0)
    assert_allclose(metrics.pmatrix(som, rows), expected.reshape(som.shape_))


def test_pmatrix_extrapolates_sample_to_all_rows():
    X = np.repeat([[0.0], [10.0], [NAN]], [30_000, 10_000, 5_000], axis=0)
    counts = metrics.pmatrix(create_chain(0, 5, 10), X, radius=1)
    assert_allclose(counts, [[30_000, 0, 10_000]], rtol=0.05)


def test_ustar_matches_worked_example():
    som = create_chain(0, 2, 6)  # Its U-matrix is 2, 3, 4.
    X = np.c_[[0, 0, 0, 0, 6, 6]]  # Densities of 4, 0 and 2 give the factors 0, 2 and 1.
    assert metrics.ustar(som, X, radius=1).tolist() == [[0, 6, 4]]
    assert metrics.ustar(som, X, radius=100).tolist() == [[2, 3, 4]]


def test_ustar_increases_contrast_between_seven_clusters():
    X, _ = generate_blobs(7, 3)
    som = SOM((16, 16)).fit(X)
    empty = som.hits(X) == 0
    plain, star = (
        each[empty].mean() / each[~empty].mean() for each in (som.umatrix(), metrics.ustar(som, X))
    )
    assert star > 1.25 * plain


@every_layout
def test_transitions_counts_consecutive_winners_except_across_empty_row(layout):
    units = np.prod(layout.shape)
    som = SOM.from_codebook(np.arange(float(units)).reshape(*layout.shape, 1), **layout._asdict())
    counts = metrics.transitions(som, np.c_[[0, 0, 29, 0, 29, NAN, 3, 4]])
    assert counts.shape == (units, units)
    assert dict(counts.todok().items()) == {(0, 0): 1, (0, 29): 2, (29, 0): 1, (3, 4): 1}


@every_form
@pytest.mark.parametrize("name", ROW_MEASURES)
def test_measures_are_independent_of_input_kind(rows, form, name):
    som = SOM((5, 6), scale="standard").fit(to_named_frame(rows))
    assert_allclose(compute_measure(name, som, form(rows)), compute_measure(name, som, rows))


@pytest.mark.parametrize("name", metrics.__all__)
def test_measures_ignore_empty_column_and_empty_row(rows, name):
    som = SOM((5, 6)).fit(np.c_[rows, np.full(len(rows), NAN)])
    without = SOM.from_codebook(som.codebook_[..., :4])
    padded = np.r_[np.c_[rows, np.arange(len(rows))], np.full((1, 5), NAN)]
    options = {"sigma": 1} if name == "distortion" else {}
    assert_allclose(
        compute_measure(name, som, padded, **options),
        compute_measure(name, without, rows, **options),
    )


def test_measures_exclude_missing_values_from_distances(rows):
    X = rows.copy()
    X[np.arange(0, 120, 3), np.arange(40) % 4] = NAN
    layout = LAYOUTS[0]
    som = SOM(*layout, scale="standard").fit(X)
    distances = nan_euclidean_distances(X * som.scale_, get_unit_vectors(som) * som.scale_)
    influence = np.exp(-0.5 * layout.distances()[distances.argmin(axis=1)] ** 2)
    assert_allclose(
        metrics.distortion(som, X, 1), (influence * distances**2).sum(axis=1).mean(), 1e-6
    )
    assert_allclose(metrics.pmatrix(som, X, 1.5).ravel(), (distances <= 1.5).sum(axis=0))
    complete = metrics.trustworthiness(SOM(*layout, scale="standard").fit(rows), rows)
    assert metrics.trustworthiness(som, X) == pytest.approx(complete, abs=0.05)


@pytest.mark.parametrize("name", metrics.__all__)
def test_measures_are_finite_for_one_unit(rows, name):
    assert np.isfinite(compute_measure(name, SOM((1, 1)).fit(rows), rows)).all()


@pytest.mark.parametrize("name", ROW_MEASURES)
def test_peak_memory_is_below_rows_times_units(name):
    X = np.random.default_rng(0).random((30_000, 2))
    som = SOM.from_codebook(np.moveaxis(np.indices((50, 50)), 0, -1) / 49)
    tracemalloc.start()
    try:
        getattr(metrics, name)(som, X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(X) * 2500


@pytest.mark.parametrize("name", ROW_MEASURES)
def test_invalid_rows_raise_value_error(name):
    som = create_chain(0, 1, 2)
    with pytest.raises(ValueError, match="no row"):
        compute_measure(name, som, np.zeros((0, 1)))
    with pytest.raises(ValueError, match="column"):
        compute_measure(name, som, np.zeros((20, 2)))
    with pytest.raises(ValueError, match="row 12000"):
        compute_measure(name, som, np.c_[np.r_[np.zeros(12_000), np.inf]])


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("trustworthiness", {"k": 0}, ValueError, "k must be at least 1"),
        ("trustworthiness", {"k": 1.5}, TypeError, "k must be an integer"),
        ("neighborhood_preservation", {"k": 10}, ValueError, "less than half of the 20 rows"),
        ("pmatrix", {"max_rows": 0}, ValueError, "max_rows"),
        ("ustar", {"radius": -1}, ValueError, "radius"),
        ("distortion", {"sigma": NAN}, ValueError, "sigma"),
        ("topographic_product", {"max_units": 0}, ValueError, "max_units"),
    ],
)
def test_invalid_argument_raises_with_its_name(name, options, error, message):
    with pytest.raises(error, match=message):
        compute_measure(name, create_chain(0, 1, 2), np.zeros((20, 1)), **options)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("missing_count", [0, 2])
def test_measures_on_wide_sparse_rows_match_dense_rows(rng, metric, missing_count):
    X = sparse.random_array((60, 400), density=0.03, rng=rng).toarray()
    weights = rng.integers(0, 3, 400)
    codebook = SOM((3, 5), metric=metric).fit(X).codebook_
    som = SOM.from_codebook(codebook, metric=metric, feature_weight=weights)
    X[:, weights.argmax()] += rng.random(60)  # Avoids ties that rounding would break.
    # Dot products cannot resolve these: a repeated row, a nearly repeated one, and a unit.
    X[1], X[3], X[4], X[5] = X[0], X[2] * (1 + 1e-9 * rng.random(400)), codebook[0, 0], 0
    X[6, :missing_count] = NAN
    for name in "distortion", "pmatrix", "trustworthiness", "neighborhood_preservation":
        actual = compute_measure(name, som, sparse.csr_array(X))
        assert_allclose(actual, compute_measure(name, som, X), rtol=1e-10, err_msg=name)
