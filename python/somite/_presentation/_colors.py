"""Colors and colormaps that remain distinguishable with color vision deficiency."""

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap, to_rgba_array

from .._types import Floats, Integers

FOREGROUND = "#1c2430"
EMPTY = "#eef0f3"
ACCENT = "#0b62a4"
CONTRAST = "#d9730d"


def _slice_colormap(name: str, start: float, end: float) -> Colormap:
    colors = mpl.colormaps[name](np.linspace(start, end, 256))
    return ListedColormap(colors, name).with_extremes(bad=EMPTY)


# Lightness is monotonic in each sequential colormap, so they also work in grayscale.
UMATRIX = LinearSegmentedColormap.from_list("umatrix", ["#f5f7fa", "#94a1b2", "#232c3a"])
# For a U-matrix that is the background of markers or text.
LIGHT_UMATRIX = LinearSegmentedColormap.from_list("light umatrix", ["#f5f7fa", "#7d8b9e"])
HITS = _slice_colormap("YlGnBu", 0.1, 1)
VALUE = _slice_colormap("viridis", 0, 1)
DIVERGING = _slice_colormap("RdBu_r", 0.05, 0.95)
TIME = _slice_colormap("plasma", 0, 0.85)

# Paul Tol's muted scheme, and amber. Any two differ by more than 11 in CAM02-UCS under simulated
# protanopia, deuteranopia and tritanopia. Gray is reserved for empty units.
_PALETTE = to_rgba_array(
    ["#332288", "#ffb000", "#44aa99", "#cc6677", "#88ccee",
     "#882255", "#117733", "#ddcc77", "#aa4499", "#999933"]
)  # fmt: skip
DISTINCT_COLOR_COUNT = len(_PALETTE)
MAX_CLASS_COUNT = 2 * len(_PALETTE)


def get_class_colors(count: int) -> Floats:
    """Return `count` RGBA rows: the palette, followed by lighter versions of it."""
    return np.resize(np.vstack([_PALETTE, _lighten_colors(_PALETTE, 0.6)]), (count, 4))


def get_cluster_colors(count: int) -> Floats:
    """Return `count` light RGBA rows. Above `DISTINCT_COLOR_COUNT`, some are similar or equal."""
    tints = [_lighten_colors(_PALETTE, fraction) for fraction in (0.5, 0.8)]
    return np.resize(np.vstack(tints), (count, 4))


def compute_hits_gamma(counts: Integers) -> float:
    """Return the color scale's exponent, so that one large count does not compress the others."""
    excess = counts[counts > 0] - 1
    if not excess.any():
        return 1
    # The scale is linear unless that puts the mean below 30% of its range.
    return float(max(np.log(0.3) / np.log(min(excess.mean() / excess.max(), 0.3)), 0.25))


def _lighten_colors(colors: Floats, fraction: float) -> Floats:
    return colors + (1 - colors) * fraction
