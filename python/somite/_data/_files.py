"""Chunks that come from data files, and so know how they were read."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._chunks import Chunks


class FileChunks(Chunks):
    """The part of `somite.io.Files` that the map and the analyses use."""

    read_options: dict[str, str]
    file_row_counts: dict[str, int]
    #: The name of the label that is each row's file.
    file_column: str
    #: The final radius that suits the format, if the default does not.
    final_sigma: float | None
    #: The method that suits the format for a given number of clusters.
    cluster_method: str
    #: The `read_options` of the map that the files were opened for, if any.
    model_options: Mapping[str, str] = frozendict()

    def check_preprocessing(self, stored: Mapping[str, str]) -> None:
        """Raise ValueError if a map with the options `stored` has another transform or matrix."""
        for name in ("transform", "cofactor", "compensation") if "transform" in stored else ():
            if stored.get(name) not in (self.read_options.get(name), self.model_options.get(name)):
                raise ValueError(
                    f"the map's {name} is {stored.get(name)!s:.40}, but X was opened with "
                    f"{self.read_options.get(name)!s:.40}: pass the map to open_table as som"
                )

    def read_label(self, name: str) -> Any:
        """Return each row's text in the label column `name`."""
        raise NotImplementedError


def choose_sigma(parameters: Mapping[str, Any], final_sigma: float | None) -> Any:
    """Return the `sigma` parameter, with the format's `final_sigma` as the end of its default.

    A map of the default shape keeps the default, since it has enough units for rare groups.
    """
    is_default = all(parameters[name] is None for name in ("sigma", "cutoff", "time_constant"))
    if final_sigma is None or not is_default or parameters["neighborhood"] != "gaussian":
        return parameters["sigma"]
    shape, init = np.ravel(parameters["shape"]), parameters["init"]
    if shape.dtype.kind not in "iu" or not isinstance(init, str):
        return None
    return max(int(shape.max()) / (4 if init == "pca" else 2), 1), final_sigma


def choose_cluster_method(format_method: str, cluster_count: int | None, unit_count: int) -> str:
    """Return the format's method if it has a count and is within the consensus method's limit."""
    return format_method if cluster_count is not None and unit_count <= 4096 else "graph"
