"""The conversion functions of docs/migrating.md, tested against the source libraries."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from peers import import_peer, report_missing_peer

import somite
from somite.cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text(encoding="utf-8")
X = np.random.default_rng(0).random((150, 3))


def load_documented_function(name):
    scope = {"np": np, "somite": somite}
    exec("".join(re.findall(r"^def .*\n(?:    .*\n)+", PAGE, re.MULTILINE)), scope)
    return scope[name]


def run_kohonen(script, directory):
    if not shutil.which("Rscript"):
        report_missing_peer("R is not installed")
    script = f"if (!require(kohonen)) quit(status = 77)\n{script}"
    status = subprocess.run(["Rscript", "-"], input=script, text=True, cwd=directory).returncode
    if status == 77:
        report_missing_peer("R's kohonen is not installed")
    assert status == 0


def compute_pairwise_distances(points):
    return np.linalg.norm(points[:, None] - points, axis=2)


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("y", [4, 5])
def test_minisom_map_keeps_winners_and_adjacency(topology, y):
    peer_som = import_peer("minisom").MiniSom(6, y, 3, topology=topology, random_seed=0)
    peer_som.train(X, 200)
    som = load_documented_function("from_minisom")(peer_som)
    assert_array_equal(som.quantize(X), peer_som.quantization(X))
    positions = np.stack(peer_som.get_euclidean_coordinates(), axis=2).reshape(-1, 2)
    somite_positions = som.transform(peer_som.get_weights().reshape(-1, 3))
    assert_array_equal(
        compute_pairwise_distances(somite_positions) < 1.2,
        compute_pairwise_distances(positions) < 1.2,
    )


@pytest.mark.filterwarnings("ignore")
def test_somoclu_map_keeps_winners_and_umatrix_and_somoclu_reads_bm_file(tmp_path):
    peer_som = import_peer("somoclu").Somoclu(6, 4, initialization="pca")
    peer_som.train(X.astype(np.float32))
    som = load_documented_function("from_somoclu")(peer_som)
    col, row = peer_som.get_bmus(peer_som.get_surface_state(X)).T
    assert_array_equal(som.predict(X), row * 6 + col)
    assert_allclose(som.umatrix(), peer_som.umatrix, rtol=1e-5)

    paths = [str(tmp_path / name) for name in ("a.som", "a.npy", "a.bm")]
    som.save(paths[0])
    np.save(paths[1], X)
    assert main(["map", paths[0], paths[1], "-o", paths[2]]) == 0
    peer_som.load_bmus(paths[2])
    assert_array_equal(peer_som.bmus.T, [col, row])


@pytest.mark.parametrize("topo", ["rectangular", "hexagonal"])
def test_kohonen_map_keeps_winners_and_grid_distances(tmp_path, topo):
    np.savetxt(tmp_path / "X", X)
    script = f"""
        X <- as.matrix(read.table("X"))
        m <- som(X, somgrid(5, 4, "{topo}"), rlen = 10)
        {re.search(r"```r.(.*?)```", PAGE, re.DOTALL)[1]}
        write(m$unit.classif - 1, "winners", 1)
        write(t(m$grid$pts), "positions", 2)
    """
    run_kohonen(script, tmp_path)
    som = load_documented_function("from_kohonen")(tmp_path / "codes.csv", 5, 4, topo)
    codes = np.loadtxt(tmp_path / "codes.csv", delimiter=",", skiprows=1)
    assert_array_equal(som.quantize(X), codes[np.loadtxt(tmp_path / "winners", int)])
    assert_allclose(
        compute_pairwise_distances(som.transform(codes)),
        compute_pairwise_distances(np.loadtxt(tmp_path / "positions")),
        atol=1e-5,
    )


@pytest.mark.parametrize("metric", ["sumofsquares", "manhattan"])
def test_supersom_map_keeps_winners_and_distances(tmp_path, rng, metric):
    rows = rng.random((150, 7)) * [1, 1, 1, 50, 50, 0.1, 0.1]
    incomplete = rows.copy()
    incomplete[::2, 0] = incomplete[::3, 4] = np.nan
    np.savetxt(tmp_path / "X", np.r_[rows, incomplete])
    script = f"""
        X <- as.matrix(read.table("X", na.strings = "nan"))
        get_layers <- function(rows) list(a = X[rows, 1:3], b = X[rows, 4:5], c = X[rows, 6:7])
        set.seed(1)
        m <- supersom(get_layers(1:150), somgrid(5, 4), rlen = 10, user.weights = c(3, 1, 2),
                      dist.fcts = c("sumofsquares", "{metric}", "sumofsquares"))
        {re.findall(r"```r.(.*?)```", PAGE, re.DOTALL)[1]}
        mapped <- map(m, get_layers(1:300), maxNA.fraction = 0.9)
        write(mapped$unit.classif - 1, "winners", 1)
        write(mapped$distances, "distances", 1)
        write(map(m, get_layers(1:150), whatmap = 1:2)$unit.classif - 1, "whatmap", 1)
    """
    run_kohonen(script, tmp_path)
    convert = load_documented_function("from_supersom")
    som = convert(tmp_path / "codes.csv", tmp_path / "layers.txt", 5, 4)
    distances, winners = som.nearest(np.r_[rows, incomplete])
    assert_array_equal(winners[:, 0], np.loadtxt(tmp_path / "winners"))
    # kohonen normalizes the weights to a sum of 1.
    expected = np.loadtxt(tmp_path / "distances") * som.layer_scale_.sum()
    assert_allclose(distances[:, 0], expected, rtol=1e-6)
    rows[:, 5:] = np.nan
    assert_array_equal(som.predict(rows), np.loadtxt(tmp_path / "whatmap"))
