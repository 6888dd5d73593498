"""The hardware and the library versions of a run."""

import os
import re
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import somite
from bench.cache import find_torch_site_packages

PACKAGES = "numpy", "faiss-cpu", "scikit-learn", "sparse-som"
TORCH_PACKAGES = "numbasom", "fastersom", "torch"


def describe_machine(thread_count: int) -> dict[str, Any]:
    build = somite.build_info()
    cpu_models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {
        name: distribution.version
        for names, path in ((PACKAGES, sys.path), (TORCH_PACKAGES, find_torch_site_packages()))
        for name in names
        for distribution in metadata.distributions(name=name, path=path)
    }
    return {
        "cpu": cpu_models[0] if cpu_models else "unknown CPU",
        "threads": thread_count,
        "simd": build["simd"],
        "compiler": build["compiler"],
        "versions": {"somite": somite.__version__} | versions,
    }


def get_external_cpu_seconds() -> float:
    """Return the cumulative CPU time of other processes on the cores of this process."""
    core_names = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    lines = map(str.split, Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(count) for name, *counts in lines if name in core_names for count in counts[:3])
    return ticks / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])
