"""The names of a model's clusters, and the cuts of Ward's tree."""

from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple, NoReturn

from .._core import Model
from .._types import Integers


class ClusterNames(list[str]):
    """A copy of a model's cluster names. It rejects item assignment, which would have no effect."""

    def __setitem__(self, index: object, name: object) -> NoReturn:
        raise TypeError("cluster_names_ is a copy: assign a whole list to it")


def as_cluster_names(names: Iterable[str]) -> list[str]:
    """Return `names` as a list, after checking that it is a non-empty sequence of strings."""
    if isinstance(names, str | Mapping | Set) or not isinstance(names, Iterable):
        raise TypeError(f"names must be a list of strings, not {type(names).__name__}")
    if not (names := list(names)):
        raise ValueError("names is empty, but needs one name per cluster")
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"names must be a list of strings, but contains {name!r}")
    return names


class Cut(NamedTuple):
    """A partition of the grid into connected regions."""

    size: int
    #: Each unit's region, numbered by descending weight.
    regions: Integers
    silhouette: float
    #: Whether an automatic count chooses this cut.
    is_best: bool


def compute_ward_cuts(model: Model) -> list[Cut]:
    """Return the cuts of Ward's tree, finest first. Each merges two regions of the previous one."""
    return [Cut(*fields) for fields in model.ward_cuts()]
