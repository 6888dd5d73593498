"""The report's content, checked against NumPy."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from presentation_cases import create_random_map, get_vectors, read_report_content, store_clusters
from scipy import sparse

import somite
from somite._report import _content, _examples


@pytest.fixture
def render_report(tmp_path):
    def write(som, X, labels=None):
        somite.report(som, X, tmp_path / "report.html", labels)
        return read_report_content(tmp_path / "report.html")

    return write


@pytest.fixture(scope="module")
def blobs():
    generator = np.random.default_rng(0)
    group = generator.integers(3, size=600)
    X = generator.standard_normal((600, 4)) + 9 * np.eye(4)[group]
    return somite.SOM((8, 8)).fit(X), X, group


def get_grades(page):
    return {item["title"]: item["grade"] for item in page["diagnostics"]}


def get_recommendation(page, title):
    return next(item["recommendation"] for item in page["diagnostics"] if item["title"] == title)


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        sparse.csr_array,
        lambda X: somite.Chunks(lambda: np.array_split(X, 7)),
        lambda X: pd.DataFrame(X, columns=list("abcd"))[list("dcba")],
    ],
)
def test_statistics_match_numpy_for_every_input_kind(render_report, blobs, convert):
    som = somite.SOM._from_codebook(blobs[0].codebook_, {}, names=list("abcd"))
    X = np.where(abs(blobs[1]) < 0.5, 0, blobs[1])
    page = render_report(som, convert(X))
    distances = np.linalg.norm(X[:, None] - get_vectors(som), axis=2)
    winners = distances.argmin(1)
    np.testing.assert_array_equal(page["index"]["units"], winners)
    np.testing.assert_array_equal(page["hits"], np.bincount(winners, minlength=64))
    np.testing.assert_allclose(page["columns"]["spread"], X.std(0))
    np.testing.assert_array_equal(page["outliers"], np.argsort(-distances.min(1))[:10])
    rows = page["examples"]["rows"].astype(int)
    np.testing.assert_array_equal(page["examples"]["values"]["values"].reshape(600, 4), X[rows])
    order, fit = (item["message"] for item in page["diagnostics"][:2])
    assert f"topographic error {som.topographic_error(X):.3f}" in order
    assert f"its unit is {distances.min(1).mean():.3g} " in fit
    cuts = page["clusters"]["cuts"]
    np.testing.assert_array_equal(cuts[page["clusters"]["best"]]["ofUnit"], som.cluster().ravel())
    assert [len(cut["clusters"]) for cut in cuts] == list(range(12, 1, -1))
    for cut in cuts:
        for number, index in enumerate(cut["clusters"]):
            cluster, members = page["clusters"]["list"][index], X[cut["ofUnit"][winners] == number]
            assert cluster["rows"] == len(members)
            if len(members):
                deviations = (members.mean(0) - X.mean(0)) / X.std(0)
                column, first = abs(deviations).argmax(), cluster["columns"][0]
                assert first["name"] == "abcd"[column]
                assert first["mean"] == pytest.approx(members[:, column].mean())
                assert first["deviation"] == pytest.approx(deviations[column])


@pytest.mark.filterwarnings("error")
def test_column_statistics_ignore_missing_values_far_from_origin(render_report, blobs):
    X = blobs[1] + 1e9
    X[::3, 0], X[:, 3], X[4] = np.nan, np.nan, np.nan
    page = render_report(somite.SOM((5, 5)).fit(X), X, blobs[2])
    np.testing.assert_allclose(page["columns"]["spread"][:3], np.nanstd(X[:, :3], 0), rtol=1e-6)
    assert np.isnan(page["columns"]["mean"][3])
    assert page["hits"].sum() == page["labels"][0]["counts"].sum() == 599
    assert page["index"]["units"][4] == -1
    assert "not mapped: 1." in page["notes"][0]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_report_opens_on_stored_clusters_and_agrees_with_describe_clusters(blobs, convert):
    _, X, group = blobs
    regions = np.arange(64) // 16 % 3
    som = store_clusters(somite.SOM.from_codebook(blobs[0].codebook_), regions, list("xyz"))
    clusters = read_report_content(somite.report(som, convert(X), labels=group))["clusters"]
    stored, table = clusters["cuts"][clusters["best"]], som.describe_clusters(X)
    assert (stored["names"], stored["isStored"]) == (list("xyz"), True)
    for cut in clusters["cuts"]:
        np.testing.assert_array_equal(cut["ofUnit"], som.cluster(len(cut["names"])).ravel())
    for number, index in enumerate(stored["clusters"]):
        cluster, is_member = clusters["list"][index], regions[som.predict(X)] == number
        expected = table[(table["cluster"] == number) & (table["effect_size"].abs() >= 0.1)]
        assert cluster["rows"] == is_member.sum()
        assert [c["name"] for c in cluster["columns"]] == list("column " + expected["column"])
        np.testing.assert_allclose(
            [[c["mean"], c["overall"], c["deviation"]] for c in cluster["columns"]],
            expected[["value", "overall", "effect_size"]],
        )
        fractions = np.bincount(group[is_member]) / is_member.sum()
        assert cluster["labels"][0][1].startswith(f"{fractions.argmax()} ({fractions.max():.0%})")


def test_report_describes_first_200_of_many_stored_clusters():
    som = store_clusters(create_random_map((15, 20)), np.arange(300))
    clusters = read_report_content(somite.report(som, get_vectors(som)))["clusters"]
    stored = clusters["cuts"][clusters["best"]]
    assert (stored["ofUnit"].tolist(), len(stored["clusters"])) == (list(range(300)), 200)
    assert "first 200" in stored["message"]


@pytest.mark.parametrize(("threshold", "max_count"), [(1.5, 1000), (1.5, 30), (100, 1000)])
def test_outliers_are_rows_above_stored_threshold(blobs, monkeypatch, threshold, max_count):
    monkeypatch.setattr(_examples, "_MAX_OUTLIER_COUNT", max_count)
    monkeypatch.setattr(_examples, "_MAX_ROW_COUNT", 64)
    X, som = blobs[1], somite.SOM.from_codebook(blobs[0].codebook_)
    som._state = som._model.with_outlier_threshold(threshold)
    page = read_report_content(somite.report(som, somite.Chunks(lambda: np.array_split(X, 3))))
    flags = som.predict_outlier(X)
    assert page["outliers"] == list(np.argsort(-som.nearest(X)[0][:, 0])[: flags.sum()][:max_count])
    np.testing.assert_array_equal(
        page["outlierCounts"], som.hits(X).ravel() - som.hits(X[~flags]).ravel()
    )
    assert f"{flags.sum()} of 600" in page["outlierMessage"]
    assert ("farthest 30" in page["outlierMessage"]) == (max_count == 30)


def test_report_writes_file_only_if_path_is_given(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = somite.report(*blobs[:2])
    assert (list(tmp_path.iterdir()), repr(report)) == ([], "<somite report 'Map report'>")
    assert somite.report(*blobs[:2], "r.html").html == report.html
    assert (tmp_path / "r.html").read_text("utf-8") == report.html
    assert '<meta name="generator" content="somite">' in report.html[:200]
    with pytest.raises(TypeError, match="title must be a string"):
        somite.report(*blobs[:2], title=3)


def test_labels_become_classes_means_or_names(render_report, blobs):
    som, X, group = blobs
    names = [f"row {i}" for i in range(600)]
    page = render_report(
        som, X, {"key": list(map(str, range(600))), "g": group, "x": X[:, 0], "n": names}
    )
    winners = som.predict(X)
    _, classes, numbers, named = page["labels"]
    expected = np.zeros((64, 3))
    np.add.at(expected, (winners, group), 1)
    np.testing.assert_array_equal(classes["counts"], expected.ravel())
    np.testing.assert_allclose(numbers["means"], som.means(X)[..., 0].ravel())
    assert sorted(named["words"]) == sorted(map(list, zip(winners, names, strict=True)))
    assert page["writtenLabel"] == 3


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_label_frame_gives_one_layer_per_column(render_report, frame):
    labels = frame({"kind": ["b", "a", None, "a"], "size": [2, 2, 1, 1]})
    layers = render_report(create_random_map(), np.ones((4, 3)), labels)["labels"]
    assert {v["title"]: v["names"] for v in layers} == {"kind": ["a", "b"], "size": ["1", "2"]}


def test_report_contains_only_map_columns_and_given_labels(render_report, blobs):
    som = somite.SOM._from_codebook(blobs[0].codebook_, {}, names=list("abcd"))
    mask = np.arange(600) % 7 == 0

    def render_with_unselected_data(text, number):
        index = pd.Index([f"{text}{row}" for row in range(600)], name=text)
        X = pd.DataFrame(blobs[1], index, list("abcd")).assign(**{text: text, f"{text}2": number})
        labels = {
            "masked": np.ma.array(np.where(mask, text, "visible"), mask=mask),
            "group": pd.Series(blobs[2], index, pd.CategoricalDtype([0, 1, 2, number])),
        }
        return render_report(som, X, labels)

    page = render_with_unselected_data("secret", 12345)
    np.testing.assert_equal(page, render_with_unselected_data("other", 67890))
    assert page["notes"][-1].endswith("the values of 600 rows, and these labels: masked, group.")


def test_chunks_are_read_once(render_report, blobs):
    chunks = iter(np.array_split(blobs[1], 5))
    assert render_report(blobs[0], somite.Chunks(lambda: chunks))["hits"].sum() == 600


def test_examples_are_nearest_rows_of_each_unit_above_capacity(render_report, blobs, monkeypatch):
    som, X, _ = blobs
    monkeypatch.setattr(_examples, "_MAX_ROW_COUNT", 150)
    page = render_report(som, somite.Chunks(lambda: np.array_split(X, 20)))
    distances, winners = (result[:, 0] for result in som.nearest(X))
    ranks = np.array(
        [(distances[winners == w] < d).sum() for d, w in zip(distances, winners, strict=True)]
    )
    depth = max(k for k in range(600) if (ranks < k).sum() <= 150)
    expected = {*np.flatnonzero(ranks < depth), *np.argsort(-distances)[:10]}
    assert set(page["examples"]["rows"]) == expected


def test_labels_above_size_limit_are_truncated_with_note(tmp_path, monkeypatch):
    monkeypatch.setattr(_content, "_MAX_PAGE_BYTES", 1_500_000)
    generator = np.random.default_rng(0)
    keys = [generator.bytes(16).hex() for _ in range(50_000)]
    somite.report(create_random_map(), generator.random((50_000, 3)), tmp_path / "r.html", keys)
    index = read_report_content(tmp_path / "r.html")["index"]
    (included,) = index["labels"]
    assert 1_400_000 < (tmp_path / "r.html").stat().st_size < 1_550_000
    assert included == keys[: len(included)]
    assert f"labels of the first {len(included):,} rows" in index["note"]
    assert len(index["units"]) == 50_000


def test_million_labeled_rows_fit_in_10_mb(tmp_path):
    X = np.random.default_rng(0).random((1_000_000, 2), np.float32)
    names = [f"cell_{i}" for i in range(len(X))]
    somite.report(create_random_map((32, 32), 2), X, tmp_path / "r.html", names)
    assert (tmp_path / "r.html").stat().st_size < 10_000_000
    assert read_report_content(tmp_path / "r.html")["index"]["labels"] == [names]


def test_wide_map_includes_most_varying_columns(render_report):
    weights = np.random.default_rng(0).random((10, 10, 20_000), np.float32)
    weights[..., :2000] *= 0.01
    X = sparse.random_array((20, 20_000), density=0.01, format="csr", rng=0)
    page = render_report(somite.SOM.from_codebook(weights), X)
    assert page["columns"]["names"] == [f"column {c}" for c in range(2000, 20_000)]
    assert "18,000 of 20,000 columns" in page["notes"][0]
    table = page["codebook"]
    restored = table["low"] + (table["values"].reshape(100, -1) - 1.0) * table["step"]
    np.testing.assert_allclose(restored, weights.reshape(100, -1)[:, 2000:], atol=0.003)


def test_well_trained_map_is_graded_good(render_report, blobs):
    page = render_report(blobs[0], blobs[1])
    assert page["summary"] == {"grade": "good", "message": "This map is good"}
    assert not any(item["recommendation"] for item in page["diagnostics"])


def test_cluster_message_distinguishes_groups_from_noise(render_report, blobs):
    def get_message(som, X):
        clusters = render_report(som, X)["clusters"]
        return clusters["cuts"][clusters["best"]]["message"]

    noise = np.random.default_rng(0).standard_normal((1000, 20))
    assert "well separated" in get_message(*blobs[:2])
    assert "not separate groups" in get_message(somite.SOM((12, 12)).fit(noise), noise)


def test_small_map_with_many_columns_fits_in_10_mb(tmp_path):
    X = np.random.default_rng(0).random((20, 200_000), np.float32)
    somite.report(somite.SOM.from_codebook(X[:4], shape=(2, 2)), X, tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 10_000_000


def test_twisted_map_is_graded_poor_and_recommendation_fixes_it(render_report):
    X = np.random.default_rng(0).random((1000, 2))
    page = render_report(somite.SOM((10, 10), init="random", sigma=0.2).fit(X), X)
    assert get_grades(page)["Order"] == page["summary"]["grade"] == "poor"
    assert "sigma=(3.33, 1)" in get_recommendation(page, "Order")
    assert 'init="pca"' in get_recommendation(page, "Order")
    assert (
        get_grades(render_report(somite.SOM((10, 10), sigma=(3.33, 1)).fit(X), X))["Order"]
        == "good"
    )


def test_scale_diagnostic_names_dominant_column_unless_scaled(render_report, blobs):
    X = pd.DataFrame(blobs[1] * [1, 1000, 1, 1], columns=["age", "income", "rooms", "cars"])
    page = render_report(somite.SOM((6, 6)).fit(X), X)
    assert get_grades(page)["Scale"] == "poor"
    assert "income" in page["diagnostics"][-1]["message"]
    assert "Scale" not in get_grades(render_report(somite.SOM((6, 6), scale="standard").fit(X), X))


def test_diagnostics_detect_noise_new_rows_and_overfull_unit(render_report, blobs):
    noise = np.random.default_rng(0).standard_normal((1000, 150))
    assert get_grades(render_report(somite.SOM((4, 4)).fit(noise), noise))["Fit"] == "poor"
    som, X, _ = blobs
    assert get_grades(render_report(som, X + 20))["New rows"] == "poor"
    assert get_grades(render_report(som, np.vstack([X, X[[0] * 900]])))["Use of units"] == "poor"
    assert "more units than rows" in get_recommendation(render_report(som, X[:10]), "Use of units")


@pytest.mark.filterwarnings("error")
def test_report_accepts_one_row_and_one_unit(render_report):
    page = render_report(
        somite.SOM((1, 1)).fit([[3.0]]), [[3.0]], {"name": ["only"], "none": [None]}
    )
    assert (page["hits"].tolist(), page["index"]["labels"]) == ([1], [["only"], [""]])


@pytest.mark.parametrize(
    ("X", "labels", "message"),
    [
        (np.ones((5, 3)), [1, 2], "labels has 2 values for 5 rows"),
        (np.ones((5, 3)), {"kind": [1] * 9}, r"labels\['kind'\] has 9 values for 5 rows"),
        (np.ones((5, 2)), None, "columns"),
        (np.ones((0, 3)), None, "no rows"),
        (np.full((5, 3), np.nan), None, "no row with an observed value"),
        (np.full((5, 3), np.inf), None, "(?i)infinit"),
    ],
)
def test_invalid_input_raises_and_keeps_existing_file(tmp_path, X, labels, message):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        somite.report(create_random_map(), X, path, labels)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
