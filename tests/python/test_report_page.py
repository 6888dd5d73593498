"""The report in headless Chromium, opened from a file with no network."""

import csv
import io
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from presentation_cases import (
    create_random_map,
    every_grid,
    get_positions,
    get_vectors,
    store_clusters,
)
from selenium import webdriver
from selenium.webdriver.support.ui import Select, WebDriverWait

import somite
from somite._presentation import _colors
from somite._presentation._tree import compute_tree_layout
from somite._report import _examples


class Page:
    def __init__(self, browser, path, in_iframe=False):
        self.browser, self.directory = browser, path.parent
        browser.get(path.as_uri())
        if in_iframe:
            browser.switch_to.frame(0)
        self.wait_until(lambda: self.find_elements("body[data-ready]"))

    def wait_until(self, condition):
        WebDriverWait(self.browser, 120, 0.05).until(lambda _: condition())

    def find_elements(self, selector):
        return self.browser.find_elements("css selector", selector)

    def find_element(self, selector):
        return self.browser.find_element("css selector", selector)

    def read_table(self, selector):
        script = "return [...arguments[0].rows].map(r => [...r.cells].map(c => c.textContent))"
        return self.browser.execute_script(script, self.find_element(f"{selector} tbody"))

    def export_rows(self, selector, name):
        behavior = {"behavior": "allow", "downloadPath": str(self.directory)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", behavior)
        self.find_element(f"{selector} .export").click()
        path = self.directory / name
        self.wait_until(lambda: path.exists() and path.stat().st_size)
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))

    def select_layer(self, title):
        next(
            button for button in self.find_elements("#layers button") if button.text == title
        ).click()

    def run_search(self, query):
        self.find_element("#search").send_keys(query)
        self.wait_until(lambda: self.find_element("#found").text)

    def get_unit_offsets(self, shape, grid):
        """Return each unit's offset in pixels from the canvas's center, given a margin of 4."""
        positions, size = get_positions(shape, grid), self.find_element("#map").size
        extent = np.ptp(positions, axis=0) + np.array([1, 2 / np.sqrt(3) if grid == "hex" else 1])
        step = ((np.array([size["width"], size["height"]]) - 8) / extent).min()
        return (positions - positions.max(axis=0) / 2) * step, step

    def click_map(self, offset):
        actions = webdriver.ActionChains(self.browser, duration=0)
        actions.move_to_element_with_offset(
            self.find_element("#map"), *map(int, offset)
        ).click().perform()

    def read_colors(self, offsets):
        self.browser.execute_script("scrollTo(0, 0)")
        pixels = np.array(Image.open(io.BytesIO(self.find_element("#map").screenshot_as_png)))
        x, y = (offsets + np.array(pixels.shape[1::-1]) / 2).astype(int).T
        return pixels[y, x, :3] / 255


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for option in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1300,1000"):
        options.add_argument(f"--{option}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def open_report(browser, tmp_path):
    def write_and_open(som, X, labels=None, **options):
        somite.report(som, X, tmp_path / "report.html", labels, **options)
        return Page(browser, tmp_path / "report.html")

    yield write_and_open
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_tree_layer_draws_clusters_and_click_selects_unit(open_report, X):
    som = somite.SOM((4, 4), toroidal=True).fit(X).fit_clusters(X, 3)
    layout = compute_tree_layout(som._model, som.hits(X).ravel(), 1)
    page = open_report(som, X)
    page.select_layer("Tree")
    size, extent = page.find_element("#map").size, np.reshape(layout.bounds, (2, 2))
    step = ((np.array([size["width"], size["height"]]) - 8) / np.ptp(extent, axis=1)).min()
    offsets = (layout.positions - extent.mean(axis=1)) * step
    expected = _colors.get_cluster_colors(3)[som.unit_clusters_.ravel(), :3]
    # The three clusters' names cover their units.
    assert (np.abs(page.read_colors(offsets) - expected).max(axis=1) < 0.02).sum() >= 13
    page.click_map(offsets[5])
    assert page.find_element("#unit h3").text.startswith("Unit 5 ")


def test_categorical_column_is_shown_and_exported_as_its_levels(open_report):
    frame = pd.DataFrame({"plan": ["<b>", "=pro", None] * 9, "age": [20.0, 60.0, 60.0] * 9})
    som = somite.SOM((1, 2), sigma=0.1).fit(frame).fit_clusters(frame, 2, "ward")
    page = open_report(som, frame)
    menu = Select(page.find_element("#column"))
    assert [option.text for option in menu.options[1:]] == ["plan", "age"]
    menu.select_by_visible_text("plan")
    assert page.find_element("#legend").text.split() == ["<b>", "=pro"]
    assert "plan==pro 100% 50%" in " ".join(page.find_element("#clusters").text.split())
    page.run_search("1")
    assert page.read_table("#profile")[0][:4] == ["plan", "=pro", "=pro (100%)", "<b> (50%)"]
    rows = page.export_rows("#rows", f"unit-{som.predict(frame)[1]}.csv")
    assert {tuple(row[-2:]) for row in rows} == {("plan", "age"), ("'=pro", "60"), ("", "60")}


@every_grid
def test_click_shows_profile_and_rows_of_unit(open_report, grid, toroidal):
    som = create_random_map(names=["a", "b", "c"], grid=grid, toroidal=toroidal)
    X = np.random.default_rng(1).random((100, 3))
    distances = np.linalg.norm(X[:, None] - get_vectors(som), axis=2)
    page = open_report(som, X)
    offsets, step = page.get_unit_offsets((4, 5), grid)
    for unit, shift in ((0, (-0.4, 0.2)), (8, (0.45, 0)), (19, (0, -0.45))):
        page.click_map(offsets[unit] + step * np.array(shift))
        assert (
            page.find_element("#unit h3").text == f"Unit {unit} (row {unit // 5}, col {unit % 5})"
        )
        assert page.find_element("#tooltip").text.startswith(f"Unit {unit} ")
        profile = page.read_table("#profile")
        assert [line[0] for line in profile] == ["a", "b", "c"]
        np.testing.assert_allclose(
            [float(line[1]) for line in profile], get_vectors(som)[unit], atol=1e-3
        )
        rows = sorted(np.flatnonzero(distances.argmin(1) == unit), key=lambda r: distances[r, unit])
        assert [int(line[0]) for line in page.read_table("#rows")] == rows


def test_layer_controls_draw_umatrix_hits_clusters_labels_and_column(open_report):
    som = create_random_map(names=["a", "b", "c"], grid="hex")
    hits = 1 + np.arange(20) % 4
    units = np.repeat(np.arange(20), hits)
    page = open_report(som, get_vectors(som)[units], {"kind": units % 3})
    offsets, step = page.get_unit_offsets((4, 5), "hex")

    def assert_colors(expected):
        drawn = page.read_colors(offsets + np.array([0, 0.3 * step]))
        np.testing.assert_allclose(drawn, expected[:, :3], atol=0.03)

    def normalize_range(values):
        return (values - values.min()) / np.ptp(values)

    assert_colors(_colors.UMATRIX(normalize_range(som.umatrix().ravel())))
    page.select_layer("Hits")
    assert_colors(_colors.HITS(normalize_range(hits)))
    page.select_layer("Clusters")
    assert_colors(_colors.get_cluster_colors(20)[som.cluster().ravel()])
    page.select_layer("kind")
    assert_colors(_colors.get_class_colors(3)[np.arange(20) % 3])
    Select(page.find_element("#column")).select_by_visible_text("b")
    assert_colors(_colors.VALUE(normalize_range(get_vectors(som)[:, 1])))


@pytest.mark.parametrize(
    ("query", "rows"), [("COTE", [2]), ("niger", [1, 0]), ("3", [3]), ("x", [])]
)
def test_search_finds_rows_by_label_or_number_and_selects_best_match(open_report, query, rows):
    som, units = create_random_map(), [4, 11, 17, 6]
    page = open_report(som, get_vectors(som)[units], ["Nigeria", "Niger", "Côte d'Ivoire", "Chad"])
    page.run_search(query)
    assert [int(link.text) for link in page.find_elements("#found td button")] == rows
    assert page.find_element("#unit h3").text.startswith(f"Unit {units[rows[0] if rows else 0]} ")


def test_search_finds_row_that_is_not_an_example(open_report):
    som, X = create_random_map(), np.random.default_rng(0).random((60_000, 3))
    distances, units = som.nearest(X)
    row = np.argsort(distances[:, 0])[-50]
    page = open_report(som, X, [f"id{i}." for i in range(len(X))])
    page.run_search(f"id{row}.")
    assert page.find_element("#unit h3").text.startswith(f"Unit {units[row, 0]} ")
    assert page.read_table("#rows")[0] == [str(row), f"id{row}.", "\N{EN DASH}"]
    page.find_element("#rows .scroll > button").click()
    assert len(page.read_table("#rows")) == 220


def test_search_finds_unmapped_row(open_report):
    page = open_report(create_random_map(), [[0, 0, 0], [np.nan] * 3], ["full", "blank"])
    page.run_search("blank")
    assert "not mapped" in page.find_element("#unit").text


def test_cluster_menu_selects_cluster_count(open_report):
    som = create_random_map()
    page = open_report(som, get_vectors(som))
    page.select_layer("Clusters")
    offsets, step = page.get_unit_offsets((4, 5), "rect")
    for menu, count in (("#legend .cut", 7), ("p > .cut", 3)):
        options = Select(page.find_element(menu)).options
        next(option for option in options if option.text.startswith(f"{count} ")).click()
        regions = som.cluster(count).ravel()
        assert page.find_element("#clusters .card:last-child h3").text == f"Cluster {count - 1}"
        assert f"cluster {regions[0]}" in page.find_element("#unit").text
        drawn = page.read_colors(offsets + np.array([0, 0.3 * step]))
        np.testing.assert_allclose(drawn, _colors.get_cluster_colors(count)[regions, :3], atol=0.03)


def test_page_selects_unit_with_most_hits_and_arrow_keys_move_selection(open_report):
    som = create_random_map()
    page = open_report(som, get_vectors(som)[[0, 5, 5]])
    assert page.find_element("#unit h3").text.startswith("Unit 5 ")
    page.find_element("#map").send_keys(
        webdriver.Keys.RIGHT, webdriver.Keys.RIGHT, webdriver.Keys.DOWN
    )
    assert page.find_element("#unit h3").text.startswith("Unit 12 ")


def test_page_shows_diagnostics_and_cluster_descriptions(open_report):
    X = np.random.default_rng(0).standard_normal((400, 3))
    X[:100, 1] += 200
    som = somite.SOM((6, 6)).fit(X)
    page = open_report(som, X, ["far"] * 100 + ["near"] * 300)
    assert page.find_element("#summary").text.startswith("This map needs improvement")
    assert 'scale="standard"' in page.find_element("#diagnostics").text
    card = f"#clusters .card:nth-child({som.cluster().ravel()[som.predict(X[:1])[0]] + 1})"
    assert "far (100%)" in page.find_element(card).text
    assert page.read_table(card)[0][:4] == ["column 1", f"{X[:100, 1].mean():.1f}", "50.0", "+1.7"]
    page.find_element(f"{card} td button").click()
    assert Select(page.find_element("#column")).first_selected_option.text == "column 1"


def test_thumbnails_are_drawn_from_quantized_codebook(open_report):
    stripes = np.random.default_rng(0).random((20, 1, 108)).repeat(108, axis=1)
    stripes[7], stripes[8] = 1, 0
    som = somite.SOM.from_codebook(stripes.reshape(4, 5, -1))
    page = open_report(som, get_vectors(som))
    page.select_layer("Images")
    offsets, _ = page.get_unit_offsets((4, 5), "rect")
    np.testing.assert_allclose(page.read_colors(offsets[[7, 8]])[:, 0], [0, 1], atol=0.01)
    page.run_search("7")
    assert (
        len(page.find_elements("#profile canvas")),
        len(page.find_elements("#rows canvas")),
    ) == (2, 1)


def test_profile_lists_constant_column_last(open_report):
    weights = np.random.default_rng(0).random((2, 2, 13))
    weights[..., 0] *= 1e-200
    X = weights.reshape(4, 13) * (np.arange(13) > 0)
    page = open_report(somite.SOM.from_codebook(weights), X)
    page.find_element("#profile .scroll > button").click()
    assert page.read_table("#profile")[-1][:3] == ["column 0", "0.00", "0.00"]


def test_page_opens_on_stored_clusters_with_their_names(open_report):
    regions = np.arange(20) % 12
    names = [f"type {letter}" for letter in "abcdefghijkl"]
    som = store_clusters(create_random_map(), regions, names)
    page = open_report(som, get_vectors(som))
    offsets, step = page.get_unit_offsets((4, 5), "rect")
    drawn = page.read_colors(offsets + np.array([0, 0.3 * step]))
    np.testing.assert_allclose(drawn, _colors.get_cluster_colors(12)[regions, :3], atol=0.03)
    headings = [heading.text for heading in page.find_elements("#clusters h3")]
    assert headings == [f"Cluster {number}: {name}" for number, name in enumerate(names)]
    assert "cluster 0: type a" in page.find_element("#unit").text
    menu = Select(page.find_element("#legend .cut"))
    assert menu.first_selected_option.text == "12 clusters (stored)"
    menu.select_by_visible_text("2 clusters")
    assert page.find_element("#clusters h3").text == "Cluster 0"


def test_page_states_that_there_is_one_cluster_and_no_outlier(open_report):
    som = store_clusters(create_random_map(), np.zeros(20, int), outlier_threshold=1)
    page = open_report(som, get_vectors(som))
    assert page.find_element("#subtitle").text.endswith("one cluster")
    assert page.find_element("#separation").text.startswith("The map stores one cluster")
    assert page.find_element("#layers .selected").text == "U-matrix"
    assert "0 of 20" in page.find_element("#outlier-message").text
    assert not page.find_element("#outliers").is_displayed()


def test_row_images_are_shown_on_map_in_tables_and_in_cluster_cards(open_report):
    som = store_clusters(create_random_map(), np.arange(20) % 2)
    colors = np.random.default_rng(0).integers(256, size=(40, 3), dtype=np.uint8)
    X = np.vstack([get_vectors(som) + 1e-3, get_vectors(som)])
    page = open_report(som, X, images=np.tile(colors[:, None, None], (1, 6, 9, 1)))
    page.select_layer("Row images")
    drawn = page.read_colors(page.get_unit_offsets((4, 5), "rect")[0])
    np.testing.assert_allclose(drawn, colors[20:] / 255, atol=0.01)
    assert [image.get_attribute("alt") for image in page.find_elements("#rows img")] == [
        "Row 20",
        "Row 0",
    ]
    page.find_element("#clusters .card:last-child img").click()
    assert page.find_element("#profile figcaption").text == "Row 21"


def test_export_has_selected_rows_and_only_embedded_values(open_report, monkeypatch):
    monkeypatch.setattr(_examples, "_MAX_ROW_COUNT", 20)
    som = create_random_map(names=["a", "b", "c"])
    store_clusters(som, np.arange(20) % 2, ["even", "odd"], outlier_threshold=0.35)
    X = np.random.default_rng(1).random((200, 3))
    page = open_report(som, X, {"key": [f"é{row}" for row in range(200)]})
    distances, units = (result[:, 0] for result in som.nearest(X))
    header, *lines = page.export_rows("#clusters .card:last-child", "cluster-1.csv")
    assert header == [
        "row",
        "unit",
        "cluster",
        "cluster_name",
        "distance",
        "outlier",
        "key",
        "a",
        "b",
        "c",
    ]
    rows = np.flatnonzero(units % 2 == 1)
    assert [line[:4] + line[6:7] for line in lines] == [
        [str(row), str(units[row]), "1", "odd", f"é{row}"] for row in rows
    ]
    for row, line in zip(rows, lines, strict=True):
        if distances[row] > 0.35 or distances[row] == distances[units == units[row]].min():
            assert list(map(float, [line[4], *line[7:]])) == [distances[row], *X[row]]
            assert line[5] == str(distances[row] > 0.35).lower()
        else:
            assert line[4:6] + line[7:] == [""] * 5
    outliers = {int(line[0]) for line in page.export_rows("#outliers", "outliers.csv")[1:]}
    assert outliers == set(np.flatnonzero(som.predict_outlier(X)))


def test_export_keeps_formulas_as_text(open_report):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "a;=1", 'a,"b"\nc', "-1.5"]
    som = store_clusters(create_random_map(names=["=a", "unit", "c"]), np.zeros(20, int), ["=b"])
    page = open_report(som, get_vectors(som)[[3] * 8], {"@key": texts})
    header, *lines = page.export_rows("#rows", "unit-3.csv")
    assert header[1::2] == ["som_unit", "som_cluster_name", "'@key", "unit"]
    assert (header[6], lines[0][3]) == ("'=a", "'=b")
    assert [line[5] for line in lines] == [*(f"'{t}" for t in texts[:5]), "a;'=1", *texts[6:]]


def test_notebook_iframe_is_interactive_and_isolated(browser, tmp_path):
    som = create_random_map()
    report = somite.report(som, get_vectors(som), title='"><i>&amp;')
    path = tmp_path / "notebook.html"
    path.write_text(f'<meta charset="utf-8">{report._repr_html_() * 2}', "utf-8")
    page = Page(browser, path, in_iframe=True)
    assert page.find_element("h1").text == '"><i>&amp;'
    page.run_search("7")
    assert page.export_rows("#found", "search.csv")[1][:2] == ["7", "7"]
    page.find_element("#summary").click()
    assert browser.execute_script("return [origin, location.href]") == ["null", "about:srcdoc"]
    browser.switch_to.default_content()
    assert (len(page.find_elements("iframe")), page.find_elements("i, script, style")) == (2, [])
    assert browser.get_log("browser") == []


def test_markup_in_names_and_labels_is_displayed_as_text(open_report):
    texts = ["</script><i>a</i>", "<!--<script>", "$content ${x} &amp; \"'", "<img src=x> ü"]
    som = store_clusters(create_random_map(columns=4, names=texts), np.arange(20) % 4, texts)
    labels = {texts[0]: texts * 5, "packed": [f"<i>{i}</i>" for i in range(20)]}
    page = open_report(
        som,
        get_vectors(som) * [1, 1000, 1, 1],
        labels,
        title=(title := f"</title>{''.join(texts)}"),
    )
    assert page.browser.title == page.find_element("h1").text == title
    assert page.find_element("#clusters h3").text == f"Cluster 0: {texts[0]}"
    page.select_layer(texts[0])
    assert [
        entry.get_property("textContent") for entry in page.find_elements("#legend > span")
    ] == sorted(texts)
    page.run_search("<i>3<")
    assert page.read_table("#found") == [["3", texts[3], "<i>3</i>"]]
    assert [line[0] for line in page.read_table("#profile")] == texts
    assert texts[1] in page.find_element("#diagnostics").text
    assert (len(page.find_elements("script")), page.find_elements("i, img")) == (2, [])
