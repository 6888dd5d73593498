"""Records hashes of somite's results, to prove that a refactoring changes no bit.

    python bench/hashes.py record before.json [PATTERN]
    python bench/hashes.py compare before.json after.json

It uses only the public API, so `PYTHONPATH` selects the build. Hashes are comparable on one
machine only. `PATTERN` is a regular expression that selects cases by name.
"""

import hashlib
import itertools
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import somite

METRICS = ("euclidean", "cosine", "correlation", "manhattan", "chebyshev")
X86_SETS = ("sse2", "avx2", "avx512", "avx512vnni", "amx")
ARM_SETS = ("neon", "dotprod")

type Case = tuple[str, Any, dict[str, Any]]


def generate_rows(row_count: int, column_count: int) -> Any:
    """Return noisy float32 rows near a 5-dimensional subspace, without BLAS's rounding."""
    rng = np.random.default_rng(column_count)
    latent = rng.integers(-50, 50, (row_count, 5)) @ rng.integers(-9, 9, (5, column_count))
    return (latent / 500 + 0.05 * rng.random((row_count, column_count))).astype(np.float32)


def generate_inputs(X: Any) -> dict[str, Any]:
    """Return the rows as each kind of input."""
    uniform = np.random.default_rng(0).random(X.shape)
    uniform[:, :2] = 0.07  # Never missing or zero, so that every row has a direction.
    outlier, empty_column = X.copy(), X.copy()
    outlier[7, 0], empty_column[:, 1] = -9999, np.nan
    return {
        "float32": X,
        "float64": np.asfortranarray(X.astype(np.float64) * 1.1 + 1000),
        "int16": (X * 100).astype(np.int16),
        "missing": np.where(uniform < 0.05, np.nan, X),
        "empty_column": empty_column,
        "outlier": outlier,
        "sparse": sparse.csr_array(X * (uniform < 0.1)),
        "chunks": somite.Chunks(lambda: iter(np.array_split(X, 3))),
    }


def generate_cases() -> Iterator[Case]:
    small = generate_rows(300, 11)
    options: dict[str, Any]
    for algorithm, length in ("batch", {"epochs": 3}), ("online", {"steps": 400}):
        common = {"algorithm": algorithm, "shape": (6, 7), **length}
        for metric, (kind, X) in itertools.product(METRICS, generate_inputs(small).items()):
            yield f"{algorithm}/{metric}/{kind}", X, {**common, "metric": metric}
        for metric, scale in itertools.product(METRICS, ("standard", "range", None)):
            weights = {"feature_weight": np.arange(1, 12) / 4} if scale is None else {}
            options = {"metric": metric, "scale": scale, **weights}
            yield f"{algorithm}/{metric}/scale={scale}", small, common | options
        for grid, toroidal, neighborhood in itertools.product(
            ("rect", "hex"), (False, True), ("gaussian", "bubble", "triangle", "epanechnikov")
        ):
            options = {"grid": grid, "toroidal": toroidal, "neighborhood": neighborhood}
            yield f"{algorithm}/{grid}/{toroidal=}/{neighborhood}", small, common | options
        for name, value in (
            ("init", "random"),
            ("init", "sample"),
            ("cutoff", 1.5),
            ("decay", "linear"),
            ("shape", None),
            ("sample_weight", np.arange(300) % 4 / 2),
        ):
            yield f"{algorithm}/{name}={np.asarray(value).flat[0]}", small, common | {name: value}
        # Large enough for tiles (narrow) and projections (wide).
        for size, shape, X in (
            ("narrow", (20, 24), generate_rows(6000, 3)),
            ("wide", (16, 18), generate_rows(1200, 140)),
        ):
            inputs = generate_inputs(X)
            pairs = [("euclidean", kind) for kind in ("float32", "float64", "missing", "sparse")]
            pairs += [("cosine", "sparse"), ("correlation", "missing"), ("manhattan", "float32")]
            for metric, kind in pairs if algorithm == "batch" else pairs[::3]:
                options = {"metric": metric, "shape": shape}
                yield f"{algorithm}/{metric}/{kind}/{size}", inputs[kind], common | options


def compute_results(X: Any, options: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    weights = options.pop("sample_weight", None)
    som = somite.SOM(**options, n_threads=1, verbose=False).fit(X, sample_weight=weights)
    yield "codebook", som.codebook_
    yield "history", [som.history_["sigma"], som.history_["error"]]
    yield "winners", som.predict(X)
    yield "measures", [som.quantization_error(X, weights), som.topographic_error(X, weights)]
    yield "hits", som.hits(X)
    yield "umatrix", som.umatrix()
    if isinstance(X, somite.Chunks):
        return
    yield "nearest", som.nearest(X[:600], 3)
    yield "nearest_many", som.nearest(X[:20], min(len(som.positions_), 50))
    yield "nearest_single", [som.nearest(X[i : i + 1], 2) for i in range(8)]
    yield "distances", som.distances(X[:20])
    yield "impute", som.impute(X[:20])
    yield "partial_fit", som.partial_fit(X[:100]).partial_fit(X[100:200]).codebook_
    yield "winners_after_partial_fit", som.predict(X[:200])


def compute_hashes(pattern: str) -> dict[str, str]:
    """Hash each result of each case. An error is a result too, but its message is not."""
    hashes, instruction_set = {}, somite.build_info()["simd"]
    for case, X, options in generate_cases():
        prefix = f"{instruction_set}/{case}"
        if not re.search(pattern, prefix):
            continue
        try:
            for name, result in compute_results(X, options):
                values = np.asarray(result, np.float64)
                content = np.where(np.isnan(values), np.nan, values).tobytes()
                hashes[f"{prefix} {name}"] = hashlib.blake2b(content, digest_size=8).hexdigest()
        except ValueError:
            hashes[f"{prefix} error"] = "ValueError"
    return hashes


def record_hashes(path: Path, pattern: str) -> None:
    """Run one process per instruction set, since the library reads SOMITE_SIMD once."""
    hashes: dict[str, str] = {}
    is_arm = somite.build_info()["simd"] in ARM_SETS
    for instruction_set in ARM_SETS if is_arm else X86_SETS:
        environment = os.environ | {"SOMITE_SIMD": instruction_set}
        command = [sys.executable, __file__, "print", pattern]
        hashes |= json.loads(subprocess.check_output(command, env=environment))
    path.write_text(json.dumps(hashes, indent=0))
    print(f"{len(hashes)} hashes of {Path(somite.__file__).parent}")


def compare_hashes(before: dict[str, str], after: dict[str, str]) -> int:
    """Print each case that differs, with its differing results, and return their number."""
    keys = sorted(key for key in before | after if before.get(key) != after.get(key))
    cases = itertools.groupby((key.split() for key in keys), lambda parts: parts[0])
    lines = [f"{case}: {', '.join(name for _, name in group)}" for case, group in cases]
    print(*lines, f"{len(keys)} of {len(before | after)} hashes differ", sep="\n")
    return len(lines)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["record", path, *pattern]:
            record_hashes(Path(path), "".join(pattern))
        case ["print", selection]:
            print(json.dumps(compute_hashes(selection)))
        case ["compare", *paths] if len(paths) == 2:
            sys.exit(compare_hashes(*(json.loads(Path(p).read_text()) for p in paths)) > 0)
        case _:
            sys.exit(__doc__)
