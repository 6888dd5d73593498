"""Times somite on a CUDA device beside fastersom, flash-kmeans and its own CPU threads.

    python -m bench.gpu [WORKLOAD ...]

It needs a device, PyTorch, fastersom and flash-kmeans, and prints a Markdown table. Times are
median wall-clock milliseconds after one warm-up call. Wrong winners are counted against the CPU's
exact search.
"""

import copy
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import fastersom
import numpy as np
import torch
from flash_kmeans.assign_euclid_triton import euclid_assign_triton

import somite

from . import datasets

EPOCH_COUNT = 10
FINAL_SIGMA = 0.7

#: Prints the seconds that CUDA takes to create a context, and those of somite's first fit after it.
FIRST_CALL_SCRIPT = """
import ctypes, time, numpy, somite
rows = numpy.random.default_rng(0).random((1000, 32), numpy.float32)
start = time.perf_counter()
driver = ctypes.CDLL("libcuda.so.1")
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
middle = time.perf_counter()
somite.SOM((10, 10), device="cuda").fit(rows)
print(f"context {middle - start:.3f} s, first fit {time.perf_counter() - middle:.3f} s")
"""


def generate_large_cells() -> Any:
    """Return 10,000,000 rows of 50 columns, from 24 populations of uneven size."""
    torch.manual_seed(1)
    centers = torch.tensor([0.3, 0.3, 0.3, 2, 4.5])[torch.randint(5, (24, 50))].cuda()
    spreads = 0.25 + 0.55 * torch.rand(24, 50, device="cuda")
    members = torch.multinomial(torch.rand(24, device="cuda") ** 2, 10_000_000, replacement=True)
    return centers[members] + spreads[members] * torch.randn(10_000_000, 50, device="cuda")


def generate_embeddings() -> Any:
    """Return 500,000 unit vectors of 768 columns, with a slowly decaying spectrum."""
    torch.manual_seed(4)
    generate_normal = partial(torch.randn, device="cuda")
    topics = generate_normal(300, 768)[torch.randint(300, (500_000,))]
    rows = (0.6 * topics + generate_normal(500_000, 768)) * torch.arange(1, 769).cuda() ** -0.3
    return torch.nn.functional.normalize(rows @ torch.linalg.qr(generate_normal(768, 768))[0])


#: The rows, and the side of the square map.
WORKLOADS = {
    "fashion": (datasets.load_fashion, 32),
    "cells-10x10": (datasets.generate_cells, 10),
    "cells-32x32": (datasets.generate_cells, 32),
    "bigmap": (datasets.generate_manifold, 100),
    "cells-10M": (generate_large_cells, 32),
    "embeddings": (generate_embeddings, 100),
}


def measure_milliseconds(call: Callable[[], Any]) -> float:
    call()
    times: list[float] = []
    while sum(times) < (0.1 if len(times) >= 5 else 0.5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def run_workload(load_rows: Callable[[], Any], side: int) -> dict[str, float]:
    device_rows = torch.as_tensor(load_rows(), dtype=torch.float32).cuda().contiguous()
    host_rows = device_rows.cpu().numpy().copy()  # NumPy's allocator, as users have.
    start_sigma = side / 4
    create_som = partial(somite.SOM, (side, side))
    full = {"epochs": EPOCH_COUNT, "subsample": False, "sigma": (start_sigma, FINAL_SIGMA)}
    som = create_som(**full).fit(device_rows)
    cuda_som = copy.copy(som).set_params(device="cuda")
    one_unit = somite.SOM.from_codebook(host_rows[None, :1], device="cuda")
    codebook = torch.tensor(som.codebook_).reshape(side * side, -1).cuda()
    fixed = fastersom.SOM.from_weights(codebook, side, side, device="cuda")
    # Its last epoch stops one step short of `sigma_final`.
    end_sigma = start_sigma * (FINAL_SIGMA / start_sigma) ** (EPOCH_COUNT / (EPOCH_COUNT - 1))
    baseline = fastersom.SOM(
        side, side, EPOCH_COUNT, start_sigma, end_sigma, random_state=0, device="cuda"
    )
    half_rows, half_units = device_rows.half()[None], codebook.half()[None]
    norms = half_rows.float().square().sum(-1)

    searches = {
        "somite": lambda: som.predict(device_rows),
        "fastersom": lambda: fixed.predict(device_rows),
        "flash-kmeans": lambda: euclid_assign_triton(half_rows, half_units, norms)[0],
    }
    calls = {f"predict, device rows, {name}": call for name, call in searches.items()} | {
        "predict, device rows, flash-kmeans and download": lambda: searches["flash-kmeans"]().cpu(),
        "predict, host rows, somite": lambda: cuda_som.predict(host_rows),
        "predict, host rows, somite on CPU": lambda: som.predict(host_rows),
        "predict, host rows, fastersom": lambda: fixed.predict(host_rows),
        "10 epochs, device rows, somite": lambda: create_som(**full).fit(device_rows),
        "10 epochs, device rows, fastersom": lambda: baseline.fit(device_rows),
        "default fit, device rows, somite": lambda: create_som().fit(device_rows),
        "default fit, host rows, somite": lambda: create_som(device="cuda").fit(host_rows),
        "default fit, host rows, somite on CPU": lambda: create_som().fit(host_rows),
        "10 epochs, host rows, fastersom": lambda: baseline.fit(host_rows),
        "upload, somite's predict on one unit": lambda: one_unit.predict(host_rows),
    }
    results = {label: measure_milliseconds(call) for label, call in calls.items()}
    pinned_rows = torch.from_numpy(host_rows).pin_memory()
    results["upload, pinned copy"] = measure_milliseconds(lambda: device_rows.copy_(pinned_rows))

    expected = som.predict(host_rows)
    for name, search in searches.items():
        is_wrong = torch.as_tensor(search()).cpu().numpy() != expected
        results[f"wrong winners per million, {name}"] = 1e6 * is_wrong.mean()
    for name, trained in {
        "somite's default fit": create_som().fit(device_rows),
        "fastersom": somite.SOM.from_codebook(np.reshape(baseline.weights_, (side, side, -1))),
    }.items():
        results[f"quantization error, {name}"] = trained.quantization_error(device_rows)
        results[f"topographic error, {name}"] = trained.topographic_error(device_rows)
    return results


def main() -> None:
    print(somite.build_info(), flush=True)
    subprocess.run([sys.executable, "-c", FIRST_CALL_SCRIPT], check=True)
    results = {name: run_workload(*WORKLOADS[name]) for name in sys.argv[1:] or WORKLOADS}
    print("| |", " | ".join(results), "|")
    print("|---" * (len(results) + 1) + "|")
    for label in next(iter(results.values())):
        print("|", label, "|", " | ".join(f"{row[label]:.4g}" for row in results.values()), "|")


if __name__ == "__main__":
    main()
