"""The commands, called through `main` as the `somite` executable calls them."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_fixtures import FRAME, X, read_files, read_rows, read_units, run_process
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import somite
from somite.cli import _demo
from somite.io import _dataset, _raw_table
from somite.io._formats import _npy


def test_train_equals_python_fit_with_standard_scale(run_cli):
    summary = json.loads(run_cli("train data.csv -o m.som --shape 4x5 --json").out)
    som, expected = somite.load("m.som"), somite.SOM((4, 5), scale="standard").fit(X)
    assert_array_equal(som.codebook_, expected.codebook_)
    assert list(som.feature_names_in_) == summary["columns"] == ["a", "b", "c"]
    assert (summary["rows"], summary["set_aside"]) == (80, {"name": "text", "x0": "index"})
    assert summary["quantization_error"] == pytest.approx(expected.quantization_error(X))


def test_summary_lists_row_count_features_and_excluded_columns(run_cli):
    lines = [" ".join(line.split()) for line in run_cli("train data.csv -o m.som").out.splitlines()]
    assert lines[:3] == [
        "rows read 80",
        "columns used a, b, c",
        "set aside name (text), x0 (index)",
    ]


def test_train_passes_options_to_som(run_cli):
    run_cli(
        "train data.csv -o m.som --shape 4x6 --grid hex --toroidal --scale none --seed 3 "
        "--algorithm online --steps 50 --sigma 2,1 --learning-rate 0.3 --init sample"
    )
    parameters = {"sigma": (2, 1), "learning_rate": 0.3, "init": "sample", "random_state": 3}
    expected = somite.SOM((4, 6), "hex", True, "online", steps=50, **parameters).fit(X)
    assert_array_equal(somite.load("m.som").codebook_, expected.codebook_)


def test_train_with_init_matches_columns_by_name(run_cli):
    FRAME[["c", "name", "a", "b"]].to_csv("other.csv")
    run_cli("train other.csv -o next.som --init m.som")
    expected = somite.SOM(init=somite.load("m.som")).fit(X)
    assert_array_equal(somite.load("next.som").codebook_, expected.codebook_)


@pytest.mark.parametrize("name", ["data.csv", "data.parquet", "data.npy"])
def test_train_and_map_read_large_file_in_chunks(run_cli, monkeypatch, name):
    FRAME.to_parquet("data.parquet", row_group_size=30)
    np.save("data.npy", X)
    options = "--shape 4x5 --no-subsample"
    run_cli(f"train {name} -o in_memory.som {options}")
    monkeypatch.setattr(_dataset, "MAX_IN_MEMORY_VALUES", 0)
    monkeypatch.setattr(_npy, "MAX_IN_MEMORY_VALUES", 0)
    monkeypatch.setattr(_npy, "_CHUNK_VALUES", 50)
    monkeypatch.setattr(_raw_table, "_BLOCK_CELLS", 60)
    monkeypatch.setattr(_dataset.Dataset, "read_values", None)
    run_cli(f"train {name} -o chunks.som {options}")
    run_cli(f"map chunks.som {name} -o out.csv")
    som = somite.load("chunks.som")
    assert_allclose(som.codebook_, somite.load("in_memory.som").codebook_, rtol=1e-6)
    assert_array_equal(pd.read_csv("out.csv")["unit"], som.predict(X))


def test_map_matches_columns_by_name_and_appends_winner(run_cli):
    FRAME[["c", "name", "a", "b"]].rename(columns={"a": "A "}).assign(extra=1.5).to_csv("new.csv")
    run_cli("map m.som new.csv -o out.csv --clusters 3")
    som, out = somite.load("m.som"), pd.read_csv("out.csv")
    distances = np.linalg.norm((X[:, None] - som.codebook_.reshape(20, 3)) / X.std(axis=0), axis=2)
    assert list(out)[-5:] == ["unit", "row", "col", "distance", "cluster"]
    assert_array_equal(out["unit"], distances.argmin(axis=1))
    assert_array_equal(out["row"] * 5 + out["col"], out["unit"])
    assert_allclose(out["distance"], distances.min(axis=1))
    assert_array_equal(out["cluster"], som.cluster(3).ravel()[out["unit"]])


def test_map_matches_glob_selected_columns_by_name(run_cli):
    FRAME[["c", "name", "a", "b"]].to_csv("new.csv")
    run_cli("map m.som new.csv -o out.csv --columns [abc]")
    assert_array_equal(pd.read_csv("out.csv")["unit"], somite.load("m.som").predict(X))


def test_map_accepts_empty_column_without_header(run_cli):
    Path("new.csv").write_text("p,0.5,,0.01\nq,-1.5,,0.02\n")
    run_cli("map m.som new.csv -o out.csv")
    units = somite.load("m.som").predict([[0.5, np.nan, 0.01], [-1.5, np.nan, 0.02]])
    assert_array_equal(pd.read_csv("out.csv")["unit"], units)


def test_map_preserves_cells_and_escapes_formulas(run_cli):
    input_rows = [
        ["code", "a", "b", "c", "@note", "unit"],
        ["007", "1.50", "-2e1", "0.010", "=1+1", "kg"],
        ["-5", "", "NA", "", 'two\nlines, "quoted"', "-"],
        ["+4", "1", "2", "0", "-2+cmd|x", "a\rb"],
        ["Total", "2.5", "-18", "0.01", " @sum(1)", "é"],
    ]
    with Path("new.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(input_rows)
    run_cli("map m.som new.csv -o out.csv")
    out = read_rows("out.csv")
    for row in (0, 1, 3, 4):
        input_rows[row][4] = "'" + input_rows[row][4]
    assert [row[:6] for row in out] == input_rows
    assert out[0][6:] == ["som_unit", "som_row", "som_col", "som_distance"]
    assert out[2][6:] == ["-1", "", "", ""]


def test_map_matches_columns_by_index_without_header(run_cli):
    values = np.column_stack([np.arange(6), X[:6, 1:]])
    np.savetxt("headerless.txt", values)
    run_cli("map m.som headerless.txt -o out.tsv.gz")
    out = pd.read_csv("out.tsv.gz", sep="\t")
    assert list(out)[:4] == ["x0", "x1", "x2", "unit"]
    assert_array_equal(out["unit"], somite.load("m.som").predict(values))


def test_map_preserves_libsvm_indices_from_training(run_cli):
    Path("a.svm").write_text("1 0:1 2:5\n2 1:3\n1 0:2 1:1\n2 2:4\n")
    Path("b.svm").write_text("2 1:3\n")
    run_cli("train a.svm -o s.som --shape 2x2")
    run_cli("map s.som b.svm -o out.csv")
    unit = somite.load("s.som").predict([[0, 3, 0]])[0]
    assert read_rows("out.csv")[1][:3] == ["2", "1:3", str(unit)]


def test_bm_output_has_zero_based_index_row_and_col(run_cli):
    run_cli("map m.som data.csv -o out.bm")
    assert Path("out.bm").read_text().startswith("%4 5\n%80\n")
    row, col = np.divmod(somite.load("m.som").predict(X), 5)
    assert_array_equal(np.loadtxt("out.bm", comments="%").T, [np.arange(80), row, col])


def test_info_describes_converted_map(run_cli):
    np.save("flat.npy", X[:12])
    run_cli("convert flat.npy flat.som --shape 4x3 --grid hex")
    info = json.loads(run_cli("info flat.som --json").out)
    assert (info["shape"], info["grid"], info["n_columns"]) == ([4, 3], "hex", 3)
    assert "a, b, c" in run_cli("info m.som").out


def test_demo_writes_model_figure_and_report(run_cli, monkeypatch):
    summary = json.loads(run_cli("demo -o out --json").out)
    model, figure, report = map(Path, summary["outputs"])
    assert somite.load(model).n_features_in_ == 64
    assert summary["topographic_error"] < 0.2
    som, (images, digits) = somite.load(model), load_digits(return_X_y=True)
    clusters = som.predict_cluster(images)
    assert [c["row_count"] for c in summary["profile"]] == np.bincount(clusters).tolist()
    assert adjusted_rand_score(digits, clusters) > 0.6
    assert summary["outliers"] == som.predict_outlier(images).sum() > 0
    assert figure.read_bytes().startswith(b"\x89PNG")
    assert "<title>Handwritten digits</title>" in report.read_text(encoding="utf-8")
    received = {}
    monkeypatch.setattr(_demo, "report", lambda *_, **options: received.update(options))
    run_cli("demo -o out")
    assert np.array_equal(received["images"], images.reshape(-1, 8, 8))
    figure.write_text("a user's file")
    assert "digits.png exists" in run_cli("demo -o out", 1).err


@pytest.mark.parametrize(
    ("command", "exit_code", "message"),
    [
        ("train absent.csv -o m.som", 1, "absent.csv: No such file"),
        ("map m.som data.csv -o o.json", 1, "not .json"),
        ("map m.som data.csv -o o.JSONL.gz", 1, "not .jsonl"),
        ("map m.som data.csv -o o.csv.zip", 1, "not .zip"),
        ("train data.csv -o data.csv", 1, "is an input"),
        ("train data.csv -o link.csv", 1, "is an input"),
        ("train data.csv -o m.som --report ./data.csv", 1, "is an input"),
        ("train data.csv -o x --report x", 1, "two outputs"),
        ("train data.csv -o m.som --report absent/r.html", 1, "directory does not exist"),
        ("train data.csv -o m.som --columns name", 1, "line 2, column 'name'"),
        ("train data.csv -o m.som --epochs -1", 1, "epochs"),
        ("train data.csv -o m.som --shape 9999999x9999999", 1, "units"),
        ("train data.csv -o m.som --shape big", 2, "ROWSxCOLS"),
        ("train data.csv -o n.som --init m.som --scale none", 1, "cannot undo"),
        ("train data.csv", 2, "--output"),
        ("map m.som data.csv -o m.som", 1, "is an input"),
        ("map m.som short.csv -o out.csv", 1, "lacks the map's columns b"),
        ("map m.som data.csv -o out.csv --columns a b", 1, "the map has 3 columns"),
        ("map data.csv m.som -o out.csv", 1, "contains no map"),
        ("map - - -o out.csv", 1, "only one input"),
        ("convert m.som m.som", 1, "is an input"),
        ("convert m.som m.cod", 1, "other winners"),
        ("convert m.som m.wts --data missing.csv", 1, "missing values"),
        ("", 2, "COMMAND"),
    ],
)
def test_error_is_one_line_and_changes_no_file(run_cli, command, exit_code, message):
    os.link("data.csv", "link.csv")
    FRAME[["a", "c"]].to_csv("short.csv")
    FRAME.assign(b=FRAME["b"].shift()).to_csv("missing.csv")
    before = read_files()
    out, error = run_cli(command, exit_code)
    assert (out, error.count("\n")) == ("", 1)
    assert error.startswith("somite: error: ")
    assert message in error
    assert read_files() == before


def test_progress_goes_to_stderr_and_quiet_prints_nothing(run_cli):
    out, error = run_cli("train data.csv -o m.som --verbose --json")
    assert "100%" in error
    assert json.loads(out)["rows"] == 80
    assert tuple(run_cli("train data.csv -o m.som --quiet")) == ("", "")


def test_train_and_map_accept_pipes(run_cli):
    trained = run_process("train", "-", "-o", "-", "--shape", "4x5", input=FRAME.to_csv().encode())
    mapped = run_process("map", "-", "data.csv", input=trained.stdout)
    assert b"rows read" in mapped.stderr
    assert mapped.stdout.decode() == run_cli("map m.som data.csv").out


def test_map_does_not_overwrite_file_on_stdin(run_cli):
    expected = Path("data.csv").read_bytes()
    with Path("data.csv").open() as file:
        result = run_process("map", "m.som", "-", "-o", "data.csv", stdin=file)
    assert (result.returncode, Path("data.csv").read_bytes()) == (1, expected)


def test_help_and_npy_input_need_no_extras(run_cli):
    np.save("data.npy", X)
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['pyarrow', 'sklearn', 'scipy', 'bs4']));"
        "from somite.cli import main;"
        "print(main('train data.npy -qo n.som'.split()), main('map n.som data.npy -qo o'.split()),"
        "main('train data.csv -o n.som'.split())); main(['train', '--help'])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert result.stdout.startswith(b"0 0 1\nusage: somite train")
    assert b"pip install beautifulsoup4" in result.stderr


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_train_with_angular_metric_scales_only_on_request(run_cli, metric):
    for option, scale in (("", None), ("--scale standard", "standard")):
        run_cli(f"train data.csv -o m.som --shape 4x5 --metric {metric} {option}")
        expected = somite.SOM((4, 5), metric=metric, scale=scale).fit(X)
        assert_array_equal(somite.load("m.som").codebook_, expected.codebook_)


def test_map_keeps_rows_with_all_values_missing(run_cli):
    values = X.copy()
    values[[0, 10, 79]] = np.nan
    pd.DataFrame(values, columns=[*"abc"]).to_csv("new.csv", index=False)
    run_cli("map m.som new.csv -o out.csv")
    assert_array_equal(read_units("out.csv"), somite.load("m.som").predict(values))


@pytest.mark.parametrize("output", ["first.csv", "first.tsv.gz"])
@pytest.mark.parametrize(
    ("name", "header", "row_format", "options"),
    [
        ("formula.csv", "-log10p,=b,@c\n", "{0}.5,{1},{2}\n", ""),
        ("reserved.csv", "unit,row,distance\n", "{0}.5,{1},{2}\n", ""),
        ("headerless.txt", "", "{0}.5 {1} {2}\n", ""),
        ("comma.csv", "a;b;c\n", "{0},5;{1}.200;{2}\n", ""),
        ("grouped.csv", "a;b;c\n", "{0};{1}.200;{2}\n", "--decimal ,"),
        ("hash.csv", "name,a,b,c\n", '"# {0}",{0}.5,{1},{2}\n', ""),
        ("som_pak.dat", "3\n1 x 2\n", "{0}.5 {1} {2}\n", ""),
        ("sparse.svm", "", "1 1:{0}.5 2:{1} 4:{2}\n", ""),
    ],
)
def test_map_output_maps_to_same_units(run_cli, name, header, row_format, options, output):
    values = np.random.default_rng(0).integers(1, 100, (30, 3))
    Path(name).write_text(header + "".join(row_format.format(*row) for row in values))
    run_cli(f"train {name} -o m.som --shape 3x3 {options}")
    run_cli(f"map m.som {name} -o {output} --clusters 2")
    run_cli(f"map m.som {output} -o second.csv")
    first = pd.read_csv(output, sep="\t" if ".tsv" in output else ",")
    assert len(first) >= len(values)
    assert_array_equal(pd.read_csv("second.csv").iloc[:, -4:], first.iloc[:, -5:-1])
