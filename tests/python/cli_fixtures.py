"""Data and helper functions for the command-line tests."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

X = (np.random.default_rng(0).normal(size=(80, 3)) * [1, 100, 0.01]).round(5)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(name=[f"row {i}" for i in range(80)])


def read_rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def read_units(path):
    return pd.read_csv(path)["unit"].to_numpy()


def read_files():
    return {path: path.read_bytes() for path in Path().iterdir()}


def run_process(*arguments, **options):
    command = [sys.executable, "-m", "somite", *arguments]
    return subprocess.run(command, capture_output=True, check=False, **options)
