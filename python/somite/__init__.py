"""Self-organizing maps: fast, with exact winners, for dense, sparse and incomplete data.

>>> import numpy as np, somite
>>> X = np.random.default_rng(0).random((500, 3))
>>> somite.SOM((8, 8)).fit(X).transform(X).shape
(500, 2)
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._core import Sums, __version__, build_info
from ._data import Chunks
from ._layers import Layer
from ._som import SOM, NotFittedError, load

if TYPE_CHECKING:
    from . import io, metrics, plot, sklearn  # noqa: F401
    from ._report import report  # noqa: F401

# The lazily imported names are omitted, so that `import *` needs no extras.
__all__ = ["SOM", "Chunks", "Layer", "NotFittedError", "Sums", "__version__", "build_info", "load"]

_SUBMODULES = ("io", "metrics", "plot", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"somite.{name}")
    if name == "report":
        return importlib.import_module("somite._report").report
    raise AttributeError(f"module 'somite' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES, "report"])
