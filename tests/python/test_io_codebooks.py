"""Importing and exporting maps in other tools' formats."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from peers import import_peer

import somite
from somite.io import read_codebook, write_codebook

CODEBOOK = np.random.default_rng(0).normal(size=(4, 5, 3))
X = np.random.default_rng(1).normal(size=(200, 3))


def find_winners_by_brute_force(rows, units):
    return ((rows[:, None] - units) ** 2).sum(axis=2).argmin(axis=1)


def test_read_cod_uses_row_major_order_and_shifts_odd_rows_right(tmp_path):
    units = "".join(f" {k} {10 * k} {'cat' * (k == 1)}\n" for k in range(6))
    (tmp_path / "a.txt").write_text(f"# trained\n2 hexa 3 2 bubble\n#n a b\n{units}")
    som = read_codebook(tmp_path / "a.txt")
    assert_array_equal(som.codebook_[:, :, 0], [[0, 1, 2], [3, 4, 5]])
    assert_array_equal(som.positions_[:, 0], [0, 1, 2, 0.5, 1.5, 2.5])
    assert (list(som.feature_names_in_), som.neighborhood) == (["a", "b"], "bubble")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.cod", "1 rect 3 2 gaussian\n# somite {}\n0.0\n1.0\n2.0\n3.0\n4.0\n5.0\n"),
        ("a.wts", "%2 3\n%1\n0.0\n1.0\n2.0\n3.0\n4.0\n5.0\n% somite {}\n"),
    ],
)
def test_write_codebook_orders_grid_sides_by_format(tmp_path, name, text):
    write_codebook(somite.SOM.from_codebook(np.arange(6.0).reshape(2, 3, 1)), tmp_path / name)
    assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "grid", "toroidal"),
    [
        ("a.cod", "rect", False),
        ("a.cod", "hex", False),
        ("a.wts", "rect", True),
        ("a.wts", "hex", False),
        ("a.wts", "hex", True),
        ("a.som", "hex", True),
        ("a.npy", "hex", True),
    ],
)
def test_round_trip_preserves_codebook_and_grid(tmp_path, name, grid, toroidal, dtype):
    som = somite.SOM.from_codebook(CODEBOOK.astype(dtype), grid=grid, toroidal=toroidal)
    write_codebook(som, tmp_path / name)
    back = read_codebook(tmp_path / name)
    assert_array_equal(back.codebook_, som.codebook_)
    assert (back.grid, back.toroidal) == (grid, toroidal)


@pytest.mark.parametrize("name", ["a.cod", "a.wts"])
def test_scaled_map_is_rejected_or_written_in_scaled_units(tmp_path, name):
    rows = X * [1, 100, 0.01]
    som = somite.SOM((4, 5), scale="standard").fit(rows)
    with pytest.raises(ValueError, match="other winners"):
        write_codebook(som, tmp_path / name)
    assert not list(tmp_path.iterdir())
    write_codebook(som, tmp_path / name, scaled=True)
    units = np.loadtxt(tmp_path / name, skiprows=1, comments=("%", "#"))
    assert_array_equal(
        find_winners_by_brute_force(rows / rows.std(axis=0), units), som.predict(rows)
    )


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("a.cod", {"toroidal": True}, "toroidal"),
        ("a.wts", {"metric": "manhattan"}, "manhattan"),
        ("a.csv", {}, "must end in"),
        ("a.cod", {"feature_weight": [1, 2, 3]}, "other winners"),
        ("a.npy", {"feature_weight": [1, 2, 3], "metric": "correlation"}, "correlation"),
    ],
)
def test_write_codebook_rejects_map_that_format_cannot_store(tmp_path, name, parameters, message):
    with pytest.raises(ValueError, match=message):
        write_codebook(somite.SOM.from_codebook(CODEBOOK, **parameters), tmp_path / name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 hexa 99999999 99999999 bubble\n1 2\n", "units, but the file has 1"),
        ("99999999999 hexa 1 1 bubble\n1 2\n", "declares 99,999,999,999"),
        ("2 rect 1 1 bubble\n1 2\n3 4\n", "1 units, but the file has 2"),
        ("2\n1 2\n", "contains no map"),
        ("%99999999 99999999\n%2\n1 2\n", "but the file has 1"),
        ("%1 1\n%99999999999\n1 2\n", "line 3 has 2 values"),
        ("%1 2\n%2\n1 2\n3 four\n", "line 4, column 1: 'four'"),
        ("%2 2\n1 2\n3 4\n", "contains no map"),
        ('%1 1\n%2\n1 2\n% somite {"names": ["a"\n', "metadata line is damaged"),
        ('%1 1\n%2\n1 2\n% somite {"names": ["a"]}\n', "names"),
    ],
)
def test_read_codebook_rejects_content_that_contradicts_header(tmp_path, text, message):
    (tmp_path / "map").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_codebook(tmp_path / "map")


def test_read_codebook_accepts_grid_only_if_file_has_none(tmp_path):
    for name in ("a.wts", "a.cod"):
        write_codebook(somite.SOM.from_codebook(CODEBOOK), tmp_path / name)
    assert read_codebook(tmp_path / "a.wts", grid="hex").positions_[5, 0] == 0.5
    with pytest.raises(ValueError, match="file's grid is rect, not hex"):
        read_codebook(tmp_path / "a.cod", grid="hex")


def test_umx_file_contains_umatrix_in_row_major_order(tmp_path):
    write_codebook(somite.SOM.from_codebook([[[0.0], [1], [4]]]), tmp_path / "a.umx")
    assert (tmp_path / "a.umx").read_text() == "%1 3\n1.0 2.0 3.0\n% somite {}\n"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("grid", ["rect", "hex"])
def test_somoclu_finds_same_winners_in_exported_files(tmp_path, grid):
    somoclu = import_peer("somoclu")
    som = somite.SOM.from_codebook(CODEBOOK, grid=grid)
    peer = somoclu.Somoclu(5, 4, gridtype={"rect": "rectangular", "hex": "hexagonal"}[grid])
    for name, load in (("a.wts", peer.load_codebook), ("a.umx", peer.load_umatrix)):
        write_codebook(som, tmp_path / name)
        load(tmp_path / name)
    col, row = peer.get_bmus(peer.get_surface_state(X)).T
    assert_array_equal(row * 5 + col, som.predict(X))
    assert_allclose(peer.umatrix, som.umatrix())


@pytest.mark.parametrize(
    ("header", "footer", "toroidal"),
    [
        ("%4\t5\t1\n%\t3\n%\t1\t1\t1\n", "", True),
        ("%4\t5\t0\n%\t3\n%\t1\t1\t1\n", "", False),
        ("%4 5\n%3 toroid\n", "", True),
        ("%4 5\n%3\n", "% grid rect toroidal", True),
    ],
)
def test_read_wts_reads_toroid_flag(tmp_path, header, footer, toroidal):
    path = tmp_path / "a.wts"
    np.savetxt(path, CODEBOOK.reshape(-1, 3), header=header, footer=footer, comments="")
    som = read_codebook(path)
    assert som.toroidal == toroidal
    assert_array_equal(som.codebook_, CODEBOOK)


@pytest.mark.parametrize("name", ["a.cod", "a.wts", "a.npy"])
def test_round_trip_preserves_column_names(tmp_path, name):
    frame = pd.DataFrame(X, columns=["sepal length", "sepal_length", "größe\n#"])
    som = somite.SOM((4, 5)).fit(frame)
    write_codebook(som, tmp_path / name)
    assert_array_equal(read_codebook(tmp_path / name).predict(frame.iloc[:, ::-1]), som.predict(X))


@pytest.mark.parametrize("name", ["a.cod", "a.wts", "a.npy"])
def test_scaled_export_rejects_frame_in_original_units(tmp_path, name):
    frame = pd.DataFrame(X * [1, 100, 0.01], columns=[*"abc"])
    som = somite.SOM((4, 5), scale="standard").fit(frame)
    write_codebook(som, tmp_path / name, scaled=True)
    exported = read_codebook(tmp_path / name)
    assert_array_equal(exported.predict(frame.to_numpy() * som.scale_), som.predict(frame))
    with pytest.raises(ValueError, match=r"a\*"):
        exported.predict(frame)


@pytest.mark.parametrize(
    "parameters",
    [
        {"scale": "standard"},
        {"feature_weight": [1, 0, 9], "metric": "manhattan"},
        {"scale": "range", "metric": "cosine"},
        {"metric": "correlation"},
    ],
)
def test_npy_round_trip_preserves_scale_and_metric(tmp_path, parameters):
    rows = X * [1, 100, 0.01]
    som = somite.SOM((4, 5), **parameters).fit(rows)
    write_codebook(som, tmp_path / "a.npy")
    assert_array_equal(np.load(tmp_path / "a.npy"), som.codebook_)
    assert_allclose(read_codebook(tmp_path / "a.npy").distances(rows), som.distances(rows))
