"""The plots that draw on the grid, checked by their rendered pixels."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from presentation_cases import (
    create_axes,
    create_random_map,
    every_grid,
    get_drawn_labels,
    get_positions,
    get_vectors,
    read_pixel_colors,
    store_clusters,
)
from scipy import sparse

import somite
from somite import plot
from somite._presentation import _cells, _colors


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def get_segments(ax):
    (lines,) = (item for item in ax.collections if isinstance(item, LineCollection))
    return np.array(lines.get_segments())


@every_grid
def test_umatrix_colors_each_point_by_its_nearest_unit(grid, toroidal):
    som = create_random_map(grid=grid, toroidal=toroidal)
    positions, values = get_positions((4, 5), grid), som.umatrix().ravel()
    points = np.random.default_rng(1).uniform(positions.min(0), positions.max(0), (500, 2))
    distances = np.linalg.norm(points[:, None] - positions, axis=2)
    is_unambiguous = np.diff(np.sort(distances)[:, :2]).ravel() > 0.08
    colors = _colors.UMATRIX((values - values.min()) / np.ptp(values))[:, :3]
    drawn = read_pixel_colors(plot.umatrix(som, ax=create_axes()), points[is_unambiguous])
    np.testing.assert_allclose(drawn, colors[distances.argmin(1)[is_unambiguous]], atol=0.02)


def test_umatrix_has_row_0_at_top_and_equal_aspect():
    ax = plot.umatrix(create_random_map(), ax=create_axes((9, 3)))
    ax.figure.draw_without_rendering()
    origin, diagonal = ax.transData.transform([(0, 0), (1, 1)])
    right, up = diagonal - origin
    assert right > 0
    assert up == pytest.approx(-right)


def test_hits_draws_counts_in_cells_and_empty_units_gray():
    som = create_random_map(grid="hex")
    ax = plot.hits(som, get_vectors(som)[[3, 3, 3, 7]], ax=create_axes())
    to_map, positions = ax.transData.inverted, get_positions((4, 5), "hex")
    drawn = {w.get_text(): to_map().transform(w.get_position()) for w in get_drawn_labels(ax)}
    assert drawn.keys() == {"3", "1"}
    np.testing.assert_allclose([drawn["3"], drawn["1"]], positions[[3, 7]], atol=1e-6)
    np.testing.assert_allclose(
        read_pixel_colors(ax, positions[:1])[0], to_rgb(_colors.EMPTY), atol=0.01
    )


@every_grid
def test_classes_wedges_match_class_fractions(grid, toroidal):
    som = create_random_map(grid=grid, toroidal=toroidal)
    ax = plot.classes(som, get_vectors(som)[[6] * 5], ["b", "a", "b", "b", None], ax=create_axes())
    turns = 2 * np.pi * np.array([1, 3, 5, 7]) / 8
    quarters = get_positions((4, 5), grid)[6] + 0.3 * np.column_stack(
        [np.sin(turns), -np.cos(turns)]
    )
    legend = ax.get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["a", "b"]
    a, b = (to_rgb(handle.get_color()) for handle in legend.legend_handles)
    np.testing.assert_allclose(read_pixel_colors(ax, quarters), [a, b, b, b], atol=0.01)


def test_classes_merges_least_frequent_above_20_classes():
    som = create_random_map()
    labels = [*range(30), 29, 29]
    ax = plot.classes(som, get_vectors(som)[np.arange(32) % 20], labels, ax=create_axes())
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names == [*map(str, range(18)), "29", "11 others"]


def test_umatrix_dot_has_color_of_most_frequent_class():
    som = create_random_map(grid="hex")
    X, labels = get_vectors(som)[[0, 1, 2, 19, 19, 19, 15]], [5, 5, 5, 5, 9, 9, 9]
    ax = plot.umatrix(som, X, labels, ax=create_axes())
    drawn = read_pixel_colors(ax, get_positions((4, 5), "hex")[[0, 19]])
    np.testing.assert_allclose(drawn, _colors.get_class_colors(2)[:, :3], atol=0.01)


@every_grid
def test_find_borders_returns_points_equidistant_from_two_regions(grid, toroidal):
    geometry = create_random_map((6, 5), grid=grid, toroidal=toroidal)._model.grid
    regions = np.random.default_rng(2).integers(3, size=30)
    period = np.array([5, 6 * np.sqrt(3) / 2 if grid == "hex" else 6])
    positions = get_positions((6, 5), grid)
    expected = set()
    for shift in itertools.product((-1, 0, 1), repeat=2) if toroidal else [(0, 0)]:
        for a, b in itertools.product(range(30), repeat=2):
            other = positions[b] + shift * period
            if regions[a] != regions[b] and np.isclose(np.linalg.norm(positions[a] - other), 1):
                expected.add(tuple(np.round((positions[a] + other) / 2, 6)))
    borders = _cells.find_borders(geometry, regions)
    assert sorted(map(tuple, np.round(borders.mean(axis=1), 6))) == sorted(expected)
    corners = (positions[:, None] + _cells.get_cell_vertices(geometry)).reshape(-1, 2)
    assert np.linalg.norm(borders.reshape(-1, 1, 2) - corners, axis=2).min(1).max() < 1e-9


@every_grid
def test_clusters_draws_one_color_and_number_per_cluster(grid, toroidal):
    som = create_random_map((6, 6), grid=grid, toroidal=toroidal)
    regions, positions = som.cluster(4).ravel(), get_positions((6, 6), grid)
    ax = plot.clusters(som, 4, ax=create_axes())
    drawn = read_pixel_colors(ax, positions + np.array([0.33, 0]))
    np.testing.assert_allclose(drawn, _colors.get_cluster_colors(4)[regions, :3], atol=0.01)
    texts = get_drawn_labels(ax)
    points = ax.transData.inverted().transform([text.get_position() for text in texts])
    units = np.linalg.norm(points[:, None] - positions, axis=2).argmin(1)
    assert [text.get_text() for text in texts] == list(map(str, regions[units]))
    assert set(regions[units]) == {0, 1, 2, 3}


def test_clusters_names_every_area_of_a_disconnected_stored_cluster():
    regions = np.tile([0, 0, 1, 1, 1, 0, 0], 5)
    som = store_clusters(create_random_map((5, 7)), regions, ["$a$", "_b"])
    for n_clusters in (None, 2):
        ax = plot.clusters(som, n_clusters, ax=create_axes())
        drawn = read_pixel_colors(ax, get_positions((5, 7), "rect") + np.array([0, 0.35]))
        np.testing.assert_allclose(drawn, _colors.get_cluster_colors(2)[regions, :3], atol=0.01)
        texts = sorted(get_drawn_labels(ax), key=lambda text: text.get_position())
        assert [text.get_text() for text in texts] == ["$a$", "_b", "$a$"]
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$a$", "_b"]
    texts = get_drawn_labels(plot.clusters(som, 3, ax=create_axes()))
    assert {text.get_text() for text in texts} == {"0", "1", "2"}


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 1), (20,)])
@pytest.mark.parametrize("cmap", [None, "magma"])
def test_heatmap_colors_each_unit_by_its_value_and_nan_gray(shape, cmap):
    values = np.append(np.linspace(-3, 5, 19), np.nan)
    ax = plot.heatmap(create_random_map(grid="hex"), values.reshape(shape), cmap, create_axes())
    expected = [*pyplot.get_cmap(cmap)(np.linspace(0, 1, 19))[:, :3], to_rgb(_colors.EMPTY)]
    drawn = read_pixel_colors(ax, get_positions((4, 5), "hex"))
    np.testing.assert_allclose(drawn, expected, atol=0.02)
    assert ax.child_axes[0].get_ylim() == (-3, 5)


@pytest.mark.parametrize("shape", [(5, 4), (4, 5, 2), ()])
def test_heatmap_rejects_values_of_another_shape(shape):
    with pytest.raises(ValueError, match=r"one number per unit, with shape \(4, 5\)"):
        plot.heatmap(create_random_map(), np.ones(shape))


def test_region_split_by_wraparound_is_labeled_in_both_components():
    grid = create_random_map((9, 9), toroidal=True)._model.grid
    regions = np.ones((9, 9), int)
    regions[np.ix_([3, 4, 5], [6, 7, 8, 0, 1, 2])] = 0
    texts = _cells.get_region_labels(grid, regions.ravel(), ["0", "1"])
    assert sorted(unit for unit, text in texts if text == "0") == [4 * 9 + 1, 4 * 9 + 7]


@pytest.mark.parametrize("shape", [(4, 5), (1, 20)])
def test_umatrix_colors_dots_by_mean_of_continuous_labels(shape):
    som = create_random_map(shape)
    ax = plot.umatrix(
        som, get_vectors(som)[[0, 0, 6, 19]], [1.5, 2.5, 4.5, 12], ax=create_axes((9, 5))
    )
    drawn = read_pixel_colors(ax, get_positions(shape, "rect")[[0, 6, 19]])
    np.testing.assert_allclose(drawn, _colors.VALUE([0, 0.25, 1.0])[:, :3], atol=0.02)
    assert ax.child_axes[1].get_xlim() == (2, 12)


def test_hits_gamma_is_linear_unless_one_count_dominates():
    assert _colors.compute_hits_gamma(np.array([0, 1, 2, 3, 4])) == 1
    # The mean is at 1% of the linear scale.
    assert 0.01 ** _colors.compute_hits_gamma(np.r_[np.ones(99), 5000]) == pytest.approx(0.3)


@every_grid
def test_components_shows_named_columns_in_data_units(grid, toroidal):
    weights = np.random.default_rng(0).random((4, 5, 3)) * [1, 1000, 1] + [0, 5000, 0]
    parameters = {"grid": grid, "toroidal": toroidal}
    som = somite.SOM._from_codebook(weights, parameters, [1, 0.001, 1], ["a", "b", "c"])
    figure = plot.components(som, ["b", 0])
    assert [ax.get_title() for ax in figure.axes] == ["b", "a"]
    values = weights[..., 1].ravel()
    assert figure.axes[0].child_axes[0].get_ylim() == pytest.approx((values.min(), values.max()))
    expected = _colors.VALUE((values - values.min()) / np.ptp(values))[:, :3]
    np.testing.assert_allclose(
        read_pixel_colors(figure.axes[0], get_positions((4, 5), grid)), expected, atol=0.02
    )


def test_components_selects_most_varying_columns_of_wide_map():
    weights = np.random.default_rng(0).random((3, 3, 48)) * np.tile([1, 100, 1], 16)
    figure = plot.components(somite.SOM.from_codebook(weights))
    assert [ax.get_title() for ax in figure.axes] == [f"column {c}" for c in range(1, 48, 3)]
    assert "16 of 48" in figure.get_suptitle()


@pytest.mark.parametrize("grid", ["rect", "hex"])
@pytest.mark.parametrize("image_shape", [(8, 6), (8, 6, 3)])
def test_codebook_draws_thumbnail_upright_on_its_unit(grid, image_shape):
    images = np.zeros((20, *image_shape))
    images[7, :4, :3] = 1
    som = somite.SOM.from_codebook(images.reshape(4, 5, -1), grid=grid)
    ax = plot.codebook(som, image_shape, ax=create_axes())
    quarters = 0.15 * np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]])
    drawn = read_pixel_colors(ax, (get_positions((4, 5), grid)[:, None] + quarters).reshape(-1, 2))[
        :, 0
    ]
    is_intense = drawn > 0.5 if len(image_shape) == 3 else drawn < 0.5
    assert np.flatnonzero(is_intense).tolist() == [7 * 4]


def test_codebook_fills_cells_with_one_pixel_images():
    som = create_random_map(grid="hex")
    ax = plot.codebook(som, (1, 1, 3), ax=create_axes())
    np.testing.assert_allclose(
        read_pixel_colors(ax, get_positions((4, 5), "hex")), get_vectors(som), atol=0.01
    )


def test_codebook_detects_digits_as_images_but_not_spectra_or_embeddings():
    digits = pytest.importorskip("sklearn.datasets").load_digits().data
    noise = np.random.default_rng(0).standard_normal((500, 64))
    soms = [somite.SOM((6, 6)).fit(X) for X in (digits, noise.cumsum(axis=1), noise)]
    assert [len(plot.codebook(som, ax=create_axes()).images) for som in soms] == [1, 0, 0]


def test_codebook_bar_height_increases_with_value():
    som = somite.SOM.from_codebook([[[0, 900], [1, 100]]])
    ax = plot.codebook(som, ax=create_axes())
    drawn = read_pixel_colors(ax, [(-0.2, -0.2), (0.2, -0.2), (0.8, -0.2), (1.2, -0.2)])
    np.testing.assert_allclose(drawn[[2, 1]], _colors.get_class_colors(2)[:, :3], atol=0.01)
    assert drawn[[0, 3]].min() > 0.9


def test_codebook_lines_match_unit_values():
    weights = np.stack([np.arange(12.0), np.arange(12.0)[::-1]])[None]
    rising, falling = get_segments(
        plot.codebook(somite.SOM.from_codebook(weights), ax=create_axes())
    )
    assert (np.diff(rising[:, 1]) < 0).all()  # y grows downwards.
    np.testing.assert_allclose(falling - [1, 0], rising * [1, -1], atol=1e-12)


def test_trajectory_connects_consecutive_winners_except_across_empty_row():
    som = create_random_map()
    X = np.insert(get_vectors(som)[[0, 0, 7, 9, 14]], 3, np.nan, axis=0)
    drawn = get_segments(plot.trajectory(som, X, ax=create_axes()))
    assert drawn.tolist() == [[[0, 0], [2, 1]], [[4, 1], [4, 2]]]


def test_trajectory_wraps_around_torus():
    som = create_random_map(toroidal=True)
    drawn = get_segments(plot.trajectory(som, get_vectors(som)[[5, 9]], ax=create_axes()))
    assert drawn.tolist() == [[[0, 1], [-1, 1]], [[5, 1], [4, 1]]]


PLOTS = {
    "umatrix": lambda som, X, y, **ax: plot.umatrix(som, X, y, **ax),
    "hits": lambda som, X, y, **ax: plot.hits(som, X, **ax),
    "classes": lambda som, X, y, **ax: plot.classes(som, X, y, **ax),
    "clusters": lambda som, X, y, **ax: plot.clusters(som, **ax),
    "codebook": lambda som, X, y, **ax: plot.codebook(som, **ax),
    "mesh": lambda som, X, y, **ax: plot.mesh(som, X, **ax),
    "sammon": lambda som, X, y, **ax: plot.sammon(som, **ax),
    "trajectory": lambda som, X, y, **ax: plot.trajectory(som, X, **ax),
    "history": lambda som, X, y, **ax: plot.history(som, **ax),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PLOTS)
@pytest.mark.parametrize(("shape", "toroidal"), [((1, 1), False), ((1, 9), True), ((9, 1), False)])
def test_degenerate_grids_draw_with_missing_and_constant_columns(name, shape, toroidal):
    X = np.random.default_rng(0).random((30, 4))
    X[:, 1], X[:, 2], X[5] = 7, np.nan, np.nan
    som = somite.SOM(shape, toroidal=toroidal).fit(X)
    ax = PLOTS[name](som, X, np.arange(30) % 3)
    ax.figure.draw_without_rendering()
    assert pyplot.get_fignums() == [ax.figure.number]
    assert np.isfinite(ax.axis()).all()


@pytest.mark.parametrize("name", ["umatrix", "hits", "classes", "mesh", "trajectory"])
def test_chunks_and_sparse_rows_give_same_pixels_as_array(name):
    som, X = create_random_map(), np.random.default_rng(0).random((40, 3))

    def render_pixels(rows):
        ax = create_axes((3, 3))
        assert PLOTS[name](som, rows, np.arange(40) % 3, ax=ax) is ax
        ax.figure.canvas.draw()
        return np.array(ax.figure.canvas.buffer_rgba())

    expected = render_pixels(X)
    for rows in (somite.Chunks(lambda: np.array_split(X, 3)), sparse.csr_array(X)):
        np.testing.assert_array_equal(render_pixels(rows), expected)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda som, X: plot.umatrix(som, labels=[1]), ValueError, "labels requires X"),
        (lambda som, X: plot.umatrix(som, X, [1, 2]), ValueError, "2 values for 20 rows"),
        (lambda som, X: plot.classes(som, X, X), ValueError, "labels must be 1-D"),
        (lambda som, X: plot.classes(som, X, X.tolist()), ValueError, "one number or string"),
        (lambda som, X: plot.classes(som, X, "species"), TypeError, "must be a sequence"),
        (lambda som, X: plot.classes(som, X, [None] * 20), ValueError, "labels is missing"),
        (lambda som, X: plot.components(som, ["age"]), ValueError, "no column named 'age'"),
        (lambda som, X: plot.components(som, [3]), ValueError, "column 3 is out of range"),
        (lambda som, X: plot.components(som, [0] * 401), ValueError, "at most 400 entries"),
        (lambda som, X: plot.codebook(som, (2, 2)), ValueError, "does not match the map's 3"),
        (lambda som, X: plot.codebook(som, 3), TypeError, "image_shape must be"),
        (lambda som, X: plot.mesh(som, columns=[0]), ValueError, "two entries, not 1"),
        (lambda som, X: plot.mesh(som, X[:, :2]), ValueError, "X has 2 columns"),
        (
            lambda som, X: plot.trajectory(som, X * np.nan),
            ValueError,
            "no row with an observed value",
        ),
        (lambda som, X: plot.history(som), ValueError, "no history"),
        (lambda som, X: plot.umatrix(somite.SOM()), somite.NotFittedError, "not fitted"),
        (lambda som, X: plot.umatrix(X), TypeError, "must be a somite.SOM, not ndarray"),
    ],
)
def test_invalid_argument_raises_and_leaves_no_figure_open(call, error, message):
    som = create_random_map()
    with pytest.raises(error, match=message):
        call(som, get_vectors(som))
    assert not pyplot.get_fignums()


def test_report_without_matplotlib_raises_with_install_command():
    code = "import sys; sys.modules['matplotlib'] = None; import somite; somite.report"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install matplotlib" in result.stderr
