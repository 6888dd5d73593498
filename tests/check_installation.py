"""Checks an installed release with NumPy alone: train, cluster, flag outliers, save and load."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import somite

assert Path(somite.__file__).is_relative_to(sys.prefix), somite.__file__
assert somite.build_info()["openmp"], "a release must use threads"

groups = np.arange(3000) % 3
rows = np.random.default_rng(0).normal(size=(3000, 8)) + 20 * np.eye(8)[groups]
som = somite.SOM((10, 10)).fit(rows).fit_clusters(rows).fit_outlier_threshold(rows)
with tempfile.TemporaryDirectory() as directory:
    som.save(Path(directory, "données-地図.som"))
    som = somite.load(Path(directory, "données-地図.som"))

differences = rows[:, None] - som.codebook_.reshape(-1, 8)
assert np.array_equal(som.predict(rows), np.square(differences).sum(axis=2).argmin(axis=1))
clusters = som.predict_cluster(rows)
assert len(set(clusters)) == 3
assert np.array_equal(clusters, clusters[groups])
assert som.predict_outlier(rows + 10).all()

for flag, name in (
    ("--cmake-dir", "somite-config.cmake"),
    ("--include-dir", "somite/somite.h"),
    ("--library-path", ""),
):
    output = subprocess.check_output([sys.executable, "-m", "somite", flag], encoding="utf-8")
    assert Path(output.strip(), name).is_file(), output
print(somite.build_info())
