"""Stored clusters and outliers in `train`, `info`, `map` and `describe`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cli_fixtures import read_files, read_rows
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.datasets import dump_svmlight_file

import somite
from somite.io import _dataset, _raw_table

GROUPS = np.repeat([0, 1, 2], [150, 90, 60])
NOISE = np.random.default_rng(0).normal(size=(300, 4))
BLOBS = (20 * np.eye(3)[GROUPS] + NOISE[:, :3]).round(4)
FEATURES = pd.DataFrame(BLOBS, columns=[*"abc"])
PEOPLE = FEATURES.assign(
    segment=np.array(["north", "=south", "east"])[GROUPS],
    customer_id=[987654321 + 17 * (i % 5) for i in range(300)],
    comment=[f"private note {i}" for i in range(300)],
)
NEW_ROWS = np.vstack([np.full((2, 3), np.nan), [[90, 90, 90], [20, np.nan, 0]], BLOBS * 1.04])
NAMES = ["=cmd()", 'small, "odd"', "café\x1b[2J"]
TRAIN = "train people.csv -o people.som --shape 6x6 --clusters 3 --contamination 0.1"


@pytest.fixture
def som(run_cli):
    """The map `people.som`, with three clusters and an outlier threshold."""
    PEOPLE.to_csv("people.csv", index=False)
    pd.DataFrame(NEW_ROWS, columns=[*"abc"]).to_csv("new.csv", index=False)
    run_cli(TRAIN)
    return somite.load("people.som")


@pytest.fixture
def named_som(som):
    som.cluster_names_ = NAMES
    som.save("people.som")
    return som


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(_raw_table, "_BLOCK_CELLS", 200)
    monkeypatch.setattr(_dataset, "MAX_IN_MEMORY_VALUES", 0)
    monkeypatch.setattr(_dataset.Dataset, "read_values", None)


def read_output(name):
    if name.endswith(".parquet"):
        return pd.read_parquet(name)
    return pd.read_csv(name, sep="\t" if ".tsv" in name else ",")


def read_summary(captured):
    return json.loads(captured.out, parse_constant=pytest.fail)


@pytest.mark.parametrize(("option", "n_clusters"), [("auto", None), ("2", 2)])
def test_train_stores_and_prints_same_results_as_python(run_cli, som, option, n_clusters):
    expected = somite.SOM((6, 6), scale="standard").fit(BLOBS)
    expected.fit_clusters(BLOBS, n_clusters).fit_outlier_threshold(BLOBS, 0.1)
    for command in (f"{TRAIN} --clusters {option}", "info people.som"):
        summary = read_summary(run_cli(f"{command} --json"))
        assert summary["clusters"] == (n_clusters or 3)
        assert summary["outlier_threshold"] == pytest.approx(expected.outlier_threshold_)
        lines = [" ".join(line.split()) for line in run_cli(command).out.splitlines()]
        assert f"clusters {n_clusters or 3}" in lines
        assert f"outlier threshold {expected.outlier_threshold_:.4g}" in lines
    assert_array_equal(somite.load("people.som").unit_clusters_, expected.unit_clusters_)


def test_train_in_chunks_finds_true_groups_and_same_threshold(run_cli, som, small_chunks):
    run_cli(TRAIN)
    chunked = somite.load("people.som")
    assert_array_equal(chunked.predict_cluster(BLOBS), GROUPS)
    assert chunked.outlier_threshold_ == pytest.approx(som.outlier_threshold_, rel=1e-3)


def test_info_prints_assigned_names(run_cli, named_som):
    assert read_summary(run_cli("info people.som --json"))["cluster_names"] == NAMES
    assert read_summary(run_cli("info m.som --json"))["clusters"] is None


@pytest.mark.parametrize("output", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_map_writes_same_cluster_and_outlier_as_python(run_cli, som, small_chunks, output):
    summary = read_summary(run_cli(f"map people.som new.csv -o {output} --json"))
    out = read_output(output)
    assert list(out) == [*"abc", "unit", "row", "col", "distance", "cluster", "outlier"]
    assert_array_equal(out[[*"abc"]], NEW_ROWS)
    assert_array_equal(out["cluster"].fillna(-1), som.predict_cluster(NEW_ROWS))
    assert_array_equal(out["cluster"][3:], [0, *GROUPS])
    assert out.loc[:1, ["row", "col", "distance", "cluster"]].isna().all(axis=None)
    assert out["outlier"].dtype == bool
    assert_array_equal(out["outlier"], som.predict_outlier(NEW_ROWS))
    assert out["outlier"][:3].tolist() == [False, False, True]
    assert (summary["clusters"], summary["outliers"]) == (3, out["outlier"].sum())


@pytest.mark.parametrize(("output", "escape"), [("out.csv", "'"), ("out.parquet", "")])
def test_map_writes_cluster_names_as_text(run_cli, named_som, output, escape):
    run_cli(f"map people.som new.csv -o {output}")
    names = read_output(output)["cluster_name"]
    assert names[:2].isna().all()
    assert names[4:].tolist() == [[escape + NAMES[0], *NAMES[1:]][group] for group in GROUPS]


@pytest.mark.parametrize(("option", "n_clusters"), [("auto", None), ("3", 3), ("5", 5)])
def test_map_clusters_option_follows_som_cluster(run_cli, named_som, option, n_clusters):
    run_cli(f"map people.som people.csv -o out.csv --clusters {option}")
    out = read_output("out.csv")
    assert_array_equal(out["cluster"], named_som.cluster(n_clusters).ravel()[out["unit"]])
    assert ("cluster_name" in out) == (n_clusters != 5)


@pytest.mark.parametrize("first", ["first.csv", "first.parquet"])
@pytest.mark.parametrize("second", ["second.csv", "second.parquet"])
def test_map_output_is_replaceable_and_valid_input(run_cli, named_som, first, second):
    for _ in range(2):
        run_cli(f"map people.som people.csv -o {first}")
        run_cli(f"map people.som {first} -o {second}")
    out = read_output(second)
    for name in ("unit", "distance", "cluster", "outlier"):
        assert_array_equal(out[f"som_{name}"], read_output(first)[name])
    assert out["segment"][150] == ("'=south" if second.endswith(".csv") else "=south")
    assert read_summary(run_cli(f"train {first} -o next.som --json"))["columns"] == [*"abc"]


def test_map_to_parquet_preserves_types_of_parquet_input(run_cli, som, small_chunks):
    table = pa.table(
        {
            "a": BLOBS[:, 0].astype(np.float32),
            "b": BLOBS[:, 1].astype(np.int16),
            "c": BLOBS[:, 2],
            "key": 2**60 + np.arange(300),
            "time": np.arange(300).astype("datetime64[ms]"),
            "text": [None] * 100 + ["", "'=1"] * 100,
            "tags": [["x"]] * 300,
        }
    )
    pq.write_table(table, "typed.parquet")
    run_cli("map people.som typed.parquet -o out.parquet")
    out = pq.read_table("out.parquet")
    assert out.select(table.column_names).equals(table)
    assert out["cluster"].to_pylist() == GROUPS.tolist()
    assert pq.read_metadata("out.parquet").num_row_groups > 1


def test_map_to_parquet_accepts_first_chunk_without_winner(run_cli, named_som, small_chunks):
    rows = np.vstack([np.full((100, 3), np.nan), BLOBS])
    pd.DataFrame(rows, columns=[*"abc"]).to_parquet("sparse.parquet")
    run_cli("map people.som sparse.parquet -o out.parquet")
    names = pq.read_table("out.parquet")["cluster_name"].to_pylist()
    assert names == [None] * 100 + [NAMES[group] for group in GROUPS]


def test_map_to_parquet_parses_features_and_keeps_other_cells_as_text(run_cli, som):
    Path("in.csv").write_text("zip;a;b;c\n00501;20,5;-999;0,25\n;0,5;19,5;1,5\n")
    run_cli("map people.som in.csv -o out.parquet --missing -999")
    assert pq.read_table("out.parquet").select(["zip", "a", "b", "cluster"]).to_pydict() == {
        "zip": ["00501", None],
        "a": [20.5, 0.5],
        "b": [None, 19.5],
        "cluster": [0, 1],
    }


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "i2", "g"])
def test_map_to_parquet_accepts_npy(run_cli, som, dtype):
    np.save("in.npy", BLOBS.astype(dtype))
    run_cli("map people.som in.npy -o out.parquet")
    out = read_output("out.parquet")
    assert_array_equal(out.iloc[:, :3], BLOBS.astype(dtype))
    assert_array_equal(out["cluster"], GROUPS)


@pytest.mark.parametrize("output", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_describe_saves_same_table_as_python(run_cli, named_som, small_chunks, output):
    for _ in range(2):
        run_cli(f"describe people.som people.csv -o {output}")
    expected = named_som.describe_clusters(PEOPLE[[*"abc", "segment"]])
    expected["cluster_name"] = np.array(NAMES)[expected["cluster"]]
    if output != "out.parquet":
        expected = expected.replace({"=south": "'=south", NAMES[0]: f"'{NAMES[0]}"})
    assert_frame_equal(
        read_output(output).fillna({"level": ""}), expected.fillna({"level": ""}), check_dtype=False
    )


def test_describe_prints_sizes_and_most_distinctive_columns(run_cli, named_som):
    text = run_cli("describe people.som people.csv --quiet").out
    lines = [" ".join(line.split()) for line in text.splitlines()]
    column = BLOBS[:, 0]
    effect_size = (column[:150].mean() - column.mean()) / column.std()
    assert lines[:4] == [
        "column in cluster overall effect size",
        "cluster 0 (=cmd()): 150 rows, 50.0%",
        "segment = north 100.0% 50.0% +1.00",
        f"a {column[:150].mean():.4g} {column.mean():.4g} {effect_size:+.2f}",
    ]
    assert r"cluster 2 (café\x1b[2J): 60 rows, 20.0%" in lines
    assert run_cli("describe people.som people.csv").out.endswith(text)


def test_describe_lists_cluster_without_rows(run_cli, som):
    PEOPLE[:240].to_csv("part.csv", index=False)
    profile = read_summary(run_cli("describe people.som part.csv --json"))["profile"]
    assert [cluster["row_count"] for cluster in profile] == [150, 90, 0]
    assert profile[2]["columns"] == []
    assert "cluster 2: 0 rows" in run_cli("describe people.som part.csv").out
    run_cli("describe people.som part.csv -o out.csv")
    assert read_rows("out.csv")[-1][:2] + read_rows("out.csv")[-1][4::2] == ["2", "0", "", ""]


@pytest.mark.parametrize(
    ("options", "expected_labels"),
    [
        ("", {"segment"}),
        ("--ignore segment", set()),
        ("--labels comment customer_id", {"comment", "customer_id"}),
    ],
)
def test_describe_shows_keys_and_free_text_only_if_named(
    run_cli, som, small_chunks, options, expected_labels
):
    run_cli(f"describe people.som people.csv -o out.csv {options}")
    assert set(read_output("out.csv")["column"]) == {*"abc", *expected_labels}
    text = run_cli(f"describe people.som people.csv {options}").out + Path("out.csv").read_text()
    assert ("private" in text) == ("987654" in text) == ("comment" in expected_labels)


def test_describe_averages_numeric_label_and_counts_class_codes(run_cli, som, small_chunks):
    price = (100 * GROUPS + NOISE[:, 3]).round(2)
    price[::7] = np.nan
    frame = FEATURES.assign(price=np.nan_to_num(price, nan=-999), target=np.arange(300) % 30)
    frame.to_csv("in.csv", index=False, sep=";", decimal=",")
    run_cli("describe people.som in.csv -o out.csv --labels price target --missing -999")
    out = read_output("out.csv").set_index("column")
    assert_allclose(out.loc["price", "value"], pd.Series(price).groupby(GROUPS).mean())
    assert_allclose(out.loc["target", "overall"], 1 / 30)


@pytest.mark.parametrize("name", ["in.npy", "in.svm"])
def test_describe_accepts_unnamed_and_sparse_columns(run_cli, name):
    np.save("in.npy", BLOBS)
    dump_svmlight_file(BLOBS, GROUPS, "in.svm")
    run_cli(f"train {name} -o in.som --shape 6x6 --clusters 3")
    run_cli(f"describe in.som {name} -o out.csv")
    out = read_output("out.csv").set_index("column")
    assert_allclose(out.loc["x1", "value"], FEATURES["b"].groupby(GROUPS).mean())
    assert ("label" in out.index) == (name == "in.svm")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv -o n.som --clusters 0", "--clusters takes a positive integer"),
        ("train absent.csv -o n.som --clusters 2.5", "--clusters takes a positive integer"),
        ("train absent.csv -o n.som --clusters 7 --shape 2x3", "number of units, 6"),
        ("train absent.csv -o n.som --clusters 21 --init m.som", "number of units, 20"),
        ("train absent.csv -o n.som --contamination 5", "contamination must be from 0 to 0.5"),
        ("train absent.csv -o n.som --contamination nan", "contamination must be from 0 to 0.5"),
        ("train data.csv -o m.som --clusters 81", "number of rows, 80"),
        ("train twins.csv -o m.som --clusters 3 --report r.html", "--clusters is 3, but only 2"),
        ("map m.som data.csv --clusters 99999999999999999999", "number of units, 20"),
        ("map m.som data.csv -o out.parquet.gz", "already compressed"),
        ("map m.som data.csv -o user.parquet", "user.parquet exists and is not"),
        ("map m.som in.svm -o out.parquet", "write a .csv file"),
        ("describe m.som data.csv -o out.csv", "train it with --clusters"),
        ("describe people.som people.csv -o data.csv", "data.csv exists and is not"),
        ("describe people.som people.csv -o user.parquet", "user.parquet exists and is not"),
        ("describe people.som people.csv -o people.csv", "is an input"),
        ("describe people.som people.csv -o out.xlsx", "not .xlsx"),
    ],
)
def test_invalid_request_names_cause_and_changes_no_file(run_cli, som, command, message):
    Path("twins.csv").write_text("a,b\n" + "0.5,1.5\n2.5,0.5\n" * 20)
    Path("in.svm").write_text("1 0:0.5 1:1.5 2:2.5\n")
    PEOPLE.assign(note="somite: table of mapped rows").to_parquet("user.parquet")
    before = read_files()
    assert message in run_cli(command, 1).err
    assert read_files() == before


@pytest.mark.parametrize(
    "head",
    ["<title>Map report</title>", '<meta name="generator" content="somite">\n<title>Sales</title>'],
)
def test_report_replaces_report_of_any_title_or_version(run_cli, head):
    Path("r.html").write_text(f"<!doctype html>\n{head}")
    run_cli("report m.som data.csv -o r.html")
    assert "<script" in Path("r.html").read_text(encoding="utf-8")
