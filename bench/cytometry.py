"""Compares the cytometry workflow with Python flowsom, on generated mass cytometry files.

    python -m bench.cytometry [speed] [rare] [embed] [memory]

flowsom runs in the second environment, which `bench/run` creates. The files and flowsom's results
are cached, so each of its cases runs once.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import flowio
import numpy as np
from sklearn.manifold import trustworthiness

import somite
import somite.io
from bench.cache import CACHE_DIRECTORY, TORCH_PYTHON, write_atomically
from bench.measure import measure_call

type Array = np.typing.NDArray[Any]

DIRECTORY = CACHE_DIRECTORY / "cytometry"
CHANNEL_COUNT, POPULATION_COUNT, COFACTOR = 32, 12, 5
LARGE_CELL_COUNT, SMALL_CELL_COUNT = 1_000_000, 100_000


def generate_cells(seed: int, cell_count: int) -> tuple[Array, Array]:
    """Return ion counts and populations: 11 from 4 lineages, and a last one of 0.1% of the cells.

    Each population differs from its lineage in 4 markers, and the last from the largest in 3.
    """
    rng = np.random.default_rng(seed)
    is_positive = (rng.random((4, CHANNEL_COUNT)) < 0.3)[np.arange(POPULATION_COUNT) % 4]
    for markers in is_positive:
        markers[rng.choice(CHANNEL_COUNT, 4, replace=False)] ^= True
    is_positive[-1] = is_positive[0]
    is_positive[-1, rng.choice(CHANNEL_COUNT, 3, replace=False)] ^= True
    fractions = 0.65 ** np.arange(POPULATION_COUNT - 1)
    fractions = np.append(0.999 * fractions / fractions.sum(), 0.001)
    populations = rng.choice(POPULATION_COUNT, cell_count, p=fractions)
    levels = rng.uniform(2.5, 4.5, CHANNEL_COUNT).astype(np.float32)
    sizes = 0.3 * rng.standard_normal(
        (cell_count, 1), np.float32
    )  # It scales all of a cell's ions.
    noise = 0.5 * rng.standard_normal((cell_count, CHANNEL_COUNT), np.float32)
    return COFACTOR * np.sinh(is_positive[populations] * (levels + sizes) + noise), populations


def prepare_file(seed: int, cell_count: int) -> tuple[Path, Array]:
    """Return an FCS file and its cells' populations."""
    path = DIRECTORY / f"cells-{seed}-{cell_count}.fcs"
    if not path.exists():
        values, populations = generate_cells(seed, cell_count)
        names = [f"Nd{141 + channel}Di" for channel in range(CHANNEL_COUNT)]
        markers = [f"CD{channel + 1}" for channel in range(CHANNEL_COUNT)]
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as stream:
            flowio.create_fcs(stream, values.ravel(), names, markers)
            np.save(path.with_suffix(".npy"), populations)
    return path, np.load(path.with_suffix(".npy"))


def run_flowsom(paths: list[Path]) -> list[Any]:
    """Return `clusters` and `seconds` for each file."""
    if new_paths := [path for path in paths if not path.with_suffix(".npz").exists()]:
        script = Path(__file__).with_name("implementations") / "flowsom_workflow.py"
        subprocess.run([TORCH_PYTHON, "-I", script, str(POPULATION_COUNT), *new_paths], check=True)
    return [np.load(path.with_suffix(".npz")) for path in paths]


def run_somite(path: Path, shape: Any = (10, 10), method: str | None = None) -> Array:
    with somite.io.open_table(path) as cells:
        som = somite.SOM(shape, verbose=False).fit(cells)
        som.fit_clusters(cells, POPULATION_COUNT, method).spanning_tree()
        return som.predict_cluster(cells)


def compute_f1_scores(populations: Array, clusters: Array) -> Array:
    """Return each population's F1 score for its best cluster."""
    counts = np.zeros((POPULATION_COUNT, clusters.max() + 1))
    np.add.at(counts, (populations, clusters), 1)
    return (2 * counts / (counts.sum(axis=1, keepdims=True) + counts.sum(axis=0))).max(axis=1)


def compare_speed() -> None:
    path, populations = prepare_file(0, LARGE_CELL_COUNT)
    [baseline] = run_flowsom([path])
    measurement, clusters = measure_call(lambda: run_somite(path), timeout=4)
    for name, seconds, result in (
        ("flowsom", baseline["seconds"], baseline["clusters"]),
        ("somite", measurement.seconds, clusters),
    ):
        print(
            f"{name}: {seconds:.2f} s, mean F1 {compute_f1_scores(populations, result).mean():.4f}"
        )
    print(f"speedup: {baseline['seconds'] / measurement.seconds:.1f}")


def compare_rare_population() -> None:
    files = [prepare_file(seed, SMALL_CELL_COUNT) for seed in range(1, 6)]
    baselines = run_flowsom([path for path, _ in files])
    for (path, populations), baseline in zip(files, baselines, strict=True):
        results = {
            "flowsom": baseline["clusters"],
            "10x10": run_somite(path),
            "10x10, graph method": run_somite(path, method="graph"),
            "default shape": run_somite(path, None),
        }
        scores = {name: compute_f1_scores(populations, each)[-1] for name, each in results.items()}
        print(path.stem, "F1:", "; ".join(f"{name} {score:.3f}" for name, score in scores.items()))


def compare_embed() -> None:
    X = somite.io.read_table(prepare_file(0, LARGE_CELL_COUNT)[0]).values
    for sigma in (None, (5, 0.2)):
        som = somite.SOM((20, 20), sigma=sigma, verbose=False).fit(X)
        predict, embed = (
            measure_call(lambda query=query: query(X))[0].seconds
            for query in (som.predict, som.embed)
        )
        scores = (
            trustworthiness(X[:2000], query(X[:2000]), n_neighbors=10)
            for query in (som.transform, som.embed)
        )
        print(
            f"sigma {sigma}: predict {predict:.3f} s, embed {embed:.3f} s,",
            f"ratio {embed / predict:.1f};",
            "trustworthiness of transform {:.3f}, of embed {:.3f}".format(*scores),
        )


def measure_memory() -> None:
    """Run both commands on 100 million cells: 100 names for one file."""
    path, _ = prepare_file(0, LARGE_CELL_COUNT)
    with tempfile.TemporaryDirectory(dir=DIRECTORY) as directory:
        for index in range(100):
            Path(directory, f"{index:03}.fcs").hardlink_to(path)
        for command in (
            "train *.fcs -o cells.som --shape 10x10 --clusters 12",
            "describe cells.som *.fcs --by file -o abundance.csv",
        ):
            arguments = [sys.executable, "-m", "somite", *command.split(), "--quiet"]
            with subprocess.Popen(arguments, cwd=directory) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status != 0:
                raise RuntimeError(f"somite {command} failed")
            print(f"somite {command}: peak memory {usage.ru_maxrss / 1024:.0f} MB")


TASKS = frozendict(
    speed=compare_speed, rare=compare_rare_population, embed=compare_embed, memory=measure_memory
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure the cytometry workflow.")
    parser.add_argument("tasks", nargs="*", choices=TASKS, help="default: all")
    for task in parser.parse_args().tasks or TASKS:
        TASKS[task]()
