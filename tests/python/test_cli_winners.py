"""A row has the same winner in every command, and after every export."""

from pathlib import Path

import numpy as np
import pytest
from cli_fixtures import FRAME, X, read_units
from numpy.testing import assert_array_equal

import somite
from somite.io import read_table

X_MISSING = X.copy()
X_MISSING[::4, 0] = np.nan


@pytest.fixture
def coded_map(run_cli):
    """The map `coded.som`, trained on `coded.csv`, in which 9 is a missing-value code."""
    FRAME.assign(a=np.nan_to_num(X_MISSING[:, 0], nan=9)).to_csv("coded.csv")
    run_cli("train coded.csv -o coded.som --shape 4x5 --missing 9 --scale none")
    return somite.load("coded.som")


@pytest.mark.parametrize("model", ["coded.som", "copy.som", "copy.cod", "copy.wts", "copy.npy"])
def test_map_applies_stored_missing_code(run_cli, coded_map, model):
    if model != "coded.som":
        run_cli(f"convert coded.som {model}")
    run_cli(f"map {model} coded.csv -o out.csv")
    assert_array_equal(read_units("out.csv"), coded_map.predict(X_MISSING))


def test_train_with_init_applies_and_stores_missing_code(run_cli, coded_map):
    run_cli("train coded.csv -o next.som --init coded.som")
    som = somite.load("next.som")
    assert_array_equal(som.codebook_, somite.SOM(init=coded_map).fit(X_MISSING).codebook_)
    assert_array_equal(read_table("coded.csv", som=som).values, X_MISSING)


def test_convert_and_report_apply_stored_missing_code(run_cli, coded_map):
    run_cli("convert coded.som out.cod --data coded.csv")
    assert_array_equal(read_table("out.scaled.dat").values, X_MISSING)
    summary = run_cli("report coded.som coded.csv -o r.html --json").out
    assert f'"quantization_error": {coded_map.quantization_error(X_MISSING)}' in summary


@pytest.mark.parametrize(
    ("codebook", "data"), [("x.cod", "x.scaled.dat"), ("x.wts", "x.scaled.lrn")]
)
def test_scaled_export_maps_scaled_data_and_rejects_original_data(run_cli, codebook, data):
    expected = somite.load("m.som").predict(X)
    run_cli(f"convert m.som {codebook} --data data.csv")
    units = np.loadtxt(codebook, skiprows=1, comments=("%", "#"))
    rows = read_table(data).values
    assert_array_equal(((rows[:, None] - units) ** 2).sum(axis=2).argmin(axis=1), expected)

    run_cli(f"convert {codebook} back.som")
    np.save("data.npy", X)
    for model in (codebook, "back.som"):
        run_cli(f"map {model} {data} -o out.csv")
        assert_array_equal(read_units("out.csv"), expected)
        for original in ("data.csv", "data.csv --columns a b c", "data.npy"):
            assert "scaled units" in run_cli(f"map {model} {original}", 1).err


def read_keys(path):
    return np.loadtxt(path, comments="%")[:, 0]


def test_bm_keys_equal_keys_of_exported_lrn(run_cli):
    run_cli("convert m.som out.wts --data data.csv")
    for arguments in ("m.som data.csv", "out.wts out.scaled.lrn"):
        run_cli(f"map {arguments} -o out.bm")
        assert_array_equal(read_keys("out.bm"), read_keys("out.scaled.lrn"))


def test_bm_and_exported_lrn_preserve_input_keys(run_cli):
    Path("in.lrn").write_text("% 2\n% 4\n% 1 9 1 1\n% a Key b c\n1 70 2 3\n4 31 5 6\n")
    run_cli("map m.som in.lrn -o out.bm")
    run_cli("convert m.som out.wts --data in.lrn")
    assert read_keys("out.bm").tolist() == read_keys("out.scaled.lrn").tolist() == [70, 31]


def test_exported_lrn_keys_count_skipped_summary_row(run_cli):
    Path("in.csv").write_text("name,a,b,c\nTotal,12,15,19\np,1,5,9\nq,7,2,3\nr,4,8,7\n")
    run_cli("map m.som in.csv -o out.bm")
    run_cli("convert m.som out.wts --data in.csv")
    assert read_keys("out.bm").tolist() == [0, 1, 2, 3]
    assert read_keys("out.scaled.lrn").tolist() == [1, 2, 3]
