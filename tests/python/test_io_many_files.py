"""Several files as one data set, and the table of their rows per cluster."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fcs_cases import NAMES, write_fcs, write_sample

import somite
from somite.io import open_table, read_table

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)).round(3), columns=list("abc"))


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_parts(*frames):
    for index, frame in enumerate(frames):
        frame.to_csv(f"part{index}.csv", index=False)
    return "part*.csv"


def test_files_of_different_syntax_and_column_order_are_concatenated():
    FRAME[:10].to_csv("1.csv", index=False)
    FRAME[10:20][["c", "a", "b"]].to_csv("2.csv", sep=";", decimal=",", index=False)
    FRAME[20:].to_parquet("3.parquet", index=False)
    table = read_table(["1.csv", "2.csv", Path("3.parquet")])
    np.testing.assert_array_equal(table.values, FRAME)
    assert table.labels["file"].tolist() == ["1.csv"] * 10 + ["2.csv"] * 10 + ["3.parquet"] * 10


def test_names_match_regardless_of_case(run_cli):
    frame = FRAME.assign(site="n")
    table = read_table(write_parts(frame, frame.iloc[:, ::-1].rename(columns=str.upper)))
    np.testing.assert_array_equal(table.values, pd.concat([FRAME, FRAME]))
    assert (table.labels["site"].tolist(), table.notes) == (["n"] * 60, [])
    run_cli("map m.som part*.csv -o out.csv")
    np.testing.assert_array_equal(pd.read_csv("out.csv")[list(frame)], pd.concat([frame, frame]))


def test_roles_are_inferred_from_all_files():
    frame = FRAME.assign(n=range(30))
    frame.loc[:1, "b"] = np.nan
    table = read_table(write_parts(frame[:2], frame[2:]))
    assert (table.columns, list(table.labels)) == (["a", "b", "c"], ["n", "file"])
    np.testing.assert_array_equal(table.values, frame[table.columns])


def test_sparse_files_have_union_of_indices():
    Path("1.svm").write_text("1 1:2 2:3\n")
    Path("2.svm").write_text("0 2:5 4:7\n")
    assert read_table("*.svm").values.tolist() == [[2, 3, 0, 0], [0, 5, 0, 7]]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (FRAME[["a", "b"]], "lacks part0.csv's columns c"),
        (FRAME.assign(d=FRAME.a), "columns that part0.csv lacks: d"),
        (FRAME.assign(b="text"), "line 2, column 'b'"),
    ],
)
def test_file_with_other_features_raises_with_its_name(second, message):
    with pytest.raises(ValueError, match=f"^part1.csv: .*{message}"):
        open_table(write_parts(FRAME, second))
    assert read_table("part*.csv", columns="a").values.shape == (60, 1)


def test_repeated_file_and_mixed_formats_raise():
    write_parts(FRAME)
    write_sample("a.fcs")
    with pytest.raises(ValueError, match="2 times"):
        open_table(["part0.csv", "./part0.csv"])
    with pytest.raises(ValueError, match="format cannot be combined"):
        open_table(["part0.csv", "a.fcs"])


def test_map_writes_file_column_and_promotes_types(run_cli):
    FRAME.assign(tag=1).astype({"a": "float32"}).to_parquet("1.parquet")
    FRAME.assign(tag="x")[["tag", "c", "b", "a"]].to_csv("=2.csv", index=False)
    expected = np.tile(somite.load("m.som").predict(FRAME), 2)
    for output, read_frame, name in (
        ("out.csv", pd.read_csv, "'=2.csv"),
        ("out.parquet", pd.read_parquet, "=2.csv"),
    ):
        run_cli(f"map m.som 1.parquet =2.csv -o {output}")
        mapped = read_frame(output)
        assert mapped[["file", "tag"]][29:31].values.tolist() == [["1.parquet", "1"], [name, "x"]]
        np.testing.assert_array_equal(mapped["unit"], expected)
    assert "is an input" in run_cli("map m.som *.csv -o out.csv", 1).err


def test_describe_by_file_gives_counts_and_medians(run_cli):
    sizes = {"b.fcs": (60, 20), "empty.fcs": (0, 0), "a.fcs": (30, 0)}
    values = {name: write_sample(name, sizes[name], seed) for seed, name in enumerate(sizes)}
    files = " ".join(sizes)
    options = "--shape 3x3 --columns CD* --clusters 2 --cluster-method consensus --report r.html"
    assert json.loads(run_cli(f"train {files} -o a.som {options} --json").out)["files"] == 3
    for _ in range(2):  # The second run replaces the output.
        run_cli(f"describe a.som {files} --by file --labels FSC-A -o out.csv")
    table = pd.read_csv("out.csv", index_col=["file", "cluster"])
    assert table["row_count"].tolist() == [60, 20, 0, 0, 30, 0]
    np.testing.assert_array_equal(table["fraction"], [0.75, 0.25, np.nan, np.nan, 1, 0])
    medians = table.loc[("b.fcs", 1), ["median_FSC-A", "median_CD4", "median_CD8"]]
    np.testing.assert_allclose(medians, np.median(values["b.fcs"][60:], axis=0), atol=1e-4)
    assert "no label 'donor'" in run_cli(f"describe a.som {files} --by donor", 1).err


def test_labels_and_ignore_accept_file_column_and_features(run_cli):
    write_sample("patient1.fcs")
    write_sample("patient2.fcs")
    run_cli("train *.fcs -o a.som --shape 2x2 --clusters 2 --ignore file --report r.html")
    assert "patient1" not in Path("r.html").read_text(encoding="utf-8")
    summary = json.loads(run_cli("describe a.som *.fcs --labels file,CD* --json").out)
    assert summary["labels"] == ["file"]


@pytest.mark.parametrize("chunk_size", [7, 300])
def test_describe_groups_matches_pandas(X, rng, chunk_size):
    X[::9, 1] = np.nan
    frame = pd.DataFrame(X, columns=list("abcde")).assign(site=rng.choice(["n", "s", "w"], 300))
    som = somite.SOM((4, 4)).fit(frame[["a", "b", "c"]]).fit_clusters(frame, 3)
    chunks = somite.Chunks(lambda: (frame[i : i + chunk_size] for i in range(0, 300, chunk_size)))
    table = som.describe_groups(chunks, frame["site"])
    grouped = frame.assign(cluster=som.predict_cluster(frame)).groupby(["site", "cluster"])
    pd.testing.assert_frame_equal(table.iloc[:, 2:], grouped.median().add_prefix("median_"))
    assert table["row_count"].tolist() == grouped.size().tolist()
    with pytest.raises(ValueError, match="groups has 5 rows, but X has 300"):
        som.describe_groups(chunks, frame["site"][:5])


def test_count_groups_takes_name_of_label():
    files = open_table(write_parts(FRAME[:10].assign(site="n"), FRAME[10:].assign(site="s")))
    som = somite.SOM((2, 2)).fit(files)
    expected = [som.hits(FRAME[:10]).ravel(), som.hits(FRAME[10:]).ravel()]
    for name in ("file", "site"):
        np.testing.assert_array_equal(som.count_groups(files, name), expected)


def test_memory_does_not_grow_with_file_count(rng):
    paths = [write_fcs(f"{i}.fcs", rng.random((10_000, 4)), NAMES) for i in range(12)]
    som = somite.SOM((2, 2)).fit(open_table(paths[0]))
    peaks = []
    for count in (3, 12):
        tracemalloc.start()
        som.describe_groups(open_table(paths[:count]), "file", by="unit")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
