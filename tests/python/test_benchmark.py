import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def import_path(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def test_published_tables_match_results_json(tmp_path):
    from bench.render import CHART, PAGES, render_results
    from bench.results import Results

    for name in (*PAGES, CHART):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    render_results(Results.read(ROOT / "bench" / "results.json"), tmp_path)
    for name in PAGES:
        assert (tmp_path / name).read_text() == (ROOT / name).read_text()


def test_each_name_selects_benchmarks():
    from bench.tasks import TABLE_NAMES, TASK_NAMES, WORKLOAD_NAMES, select_benchmarks

    for name in (*TABLE_NAMES, *TASK_NAMES, *WORKLOAD_NAMES):
        assert all(name in benchmark.key for benchmark in select_benchmarks([name]))


def test_benchmark_stores_a_result_without_errors(tmp_path):
    from bench.results import Results

    path = tmp_path / "results.json"
    command = sys.executable, "-m", "bench", "one-row", "iris", "--no-rivals", "--json", path
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run(command, cwd=ROOT, env=environment, check=True)
    [comparison] = Results.read(path).comparisons
    assert comparison.key == ("main", "one-row", "iris")
    assert comparison.errors == []
