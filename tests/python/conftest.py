import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.register_profile("thorough", max_examples=2000, deadline=None, database=None)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

os.environ.setdefault("MPLBACKEND", "Agg")
# The CUDA library's host emulation, which the C++ tests' build produces.
for library in Path(__file__).parents[2].glob("build/test/tests/cuda/libsomite_cuda_emulated.so"):
    os.environ.setdefault("SOMITE_CUDA_LIBRARY", str(library))


def pytest_runtest_setup(item):
    if sys.platform == "win32" and item.get_closest_marker("posix"):
        pytest.skip("needs POSIX")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    """300 rows in four groups, with columns of different standard deviations."""
    centers = rng.normal(size=(4, 5)) * 3
    return (centers[rng.integers(4, size=300)] + rng.normal(size=(300, 5))) * [1, 3, 0.5, 2, 1]


@pytest.fixture
def run_python(tmp_path):
    """Run a script in a new interpreter, which can import the test modules."""

    def run(script, returncode=0, **variables):
        path = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        result = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(path), **variables},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == returncode, result.stderr
        return result.stdout.strip()

    return run


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Run a command in a directory that contains `data.csv` and `m.som`, a map trained on it."""
    from cli_fixtures import FRAME

    from somite.cli import main

    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv")

    def run(command, expected_exit_code=0):
        try:
            exit_code = main(command.split())
        except SystemExit as error:
            exit_code = error.code
        captured = capsys.readouterr()
        assert exit_code == expected_exit_code, captured.err
        return captured

    run("train data.csv -o m.som --shape 4x5")
    return run
