"""Plots of a fitted map, drawn with matplotlib.

Every function takes a fitted map as its first argument. A single-panel plot accepts `ax` and
returns the Axes; `components` returns the Figure. Row 0 of the grid is at the top, as in a printed
array, and a dashed outline marks a toroidal map.
"""

from .._extras import require

require("matplotlib")

from ._classes import classes  # noqa: E402
from ._cluster_profiles import cluster_profiles  # noqa: E402
from ._codebook import codebook  # noqa: E402
from ._components import components  # noqa: E402
from ._embedding import embedding  # noqa: E402
from ._history import history  # noqa: E402
from ._maps import clusters, heatmap, hits, umatrix  # noqa: E402
from ._mesh import mesh, sammon  # noqa: E402
from ._trajectory import trajectory  # noqa: E402
from ._tree import tree  # noqa: E402

__all__ = [
    "classes",
    "cluster_profiles",
    "clusters",
    "codebook",
    "components",
    "embedding",
    "heatmap",
    "history",
    "hits",
    "mesh",
    "sammon",
    "trajectory",
    "tree",
    "umatrix",
]
