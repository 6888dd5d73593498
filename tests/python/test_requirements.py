import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: set(items) for name, items in PROJECT["optional-dependencies"].items()}


def test_no_extra_requires_somite_by_name():
    assert not [item for item in set().union(*EXTRAS.values()) if re.match(r"somite\b", item)]


def test_combined_extras_contain_their_parts():
    assert EXTRAS["sklearn"] <= EXTRAS["plot"] & EXTRAS["io"]
    assert EXTRAS["plot"] | EXTRAS["io"] <= EXTRAS["cli"]
    assert EXTRAS["cli"] | EXTRAS["dask"] | EXTRAS["fcs"] <= EXTRAS["all"] <= EXTRAS["test"]
