"""Drawing primitives for a map's grid on matplotlib axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import AffineDeltaTransform

from .._core import Grid
from .._presentation._cells import get_bounds, get_cell_vertices
from .._presentation._colors import FOREGROUND
from .._presentation._labels import UnitLabels
from .._presentation._text import measure_text_width, truncate_text
from .._types import Array, Floats
from ._label_artists import LITERAL_TEXT, LabelArtist

# Above this unit count, cells are too small for outlines and vector output is slow to render.
_MAX_DETAILED_UNIT_COUNT = 2500


def create_figure(width: float, height: float, layout: str | None = "compressed") -> Figure:
    """Create a figure that `pyplot.show` and notebooks display."""
    # Callers that pass their own axes, such as servers, never import pyplot.
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout=layout)


def style_colorbar(colorbar: Colorbar, label: str) -> None:
    """Set a colorbar's label, and give it small ticks and no outline."""
    colorbar.set_label(truncate_text(label, 60), fontsize="small", **LITERAL_TEXT)
    colorbar.ax.tick_params(labelsize="small", length=2)
    colorbar.ax.spines["outline"].set_visible(False)


class Canvas:
    """Axes whose data coordinates are the grid's positions."""

    def __init__(
        self,
        grid: Grid,
        ax: Axes | None,
        size: float = 6,
        layout: tuple[Floats, tuple[float, ...]] | None = None,
    ) -> None:
        """`layout` replaces the units' positions and the `(left, right, top, bottom)` bounds."""
        self.grid = grid
        self.positions, bounds = layout or (grid.positions, get_bounds(grid))
        self.left, self.right, self.top, self.bottom = bounds
        self.width, self.height = self.right - self.left, self.bottom - self.top
        self.longer_side = max(self.width, self.height)
        self.is_large = grid.units > _MAX_DETAILED_UNIT_COUNT
        # A wide map has too little height for a vertical colorbar.
        self._is_wide = self.width > 4 * self.height
        self._owns_figure = ax is None
        if ax is None:
            step = size / self.longer_side
            figure = create_figure(max(step * self.width, 3) + 1.2, step * self.height + 1.2)
            ax = figure.add_subplot()
        self.ax = ax
        margin = 0.008 * self.longer_side
        ax.set_xlim(self.left - margin, self.right + margin)
        ax.set_ylim(self.bottom + margin, self.top - margin)
        ax.set_aspect("equal")
        ax.set_axis_off()
        if grid.toroidal and layout is None:
            border = Rectangle((self.left, self.top), self.width, self.height, fill=False, zorder=2)
            border.set(edgecolor=FOREGROUND, linestyle=(0, (4, 3)), linewidth=0.7)
            ax.add_artist(border)

    def draw_cells(self, **style: Any) -> PolyCollection:
        """Draw every unit's cell. `style` has `array` and `cmap`, or `facecolors`."""
        cells = PolyCollection(
            [get_cell_vertices(self.grid)],
            offsets=self.positions,
            offset_transform=AffineDeltaTransform(self.ax.transData),  # type: ignore[arg-type]
            **{"edgecolors": "face", "linewidths": 0 if self.is_large else 0.3, **style},
        )
        cells.set(antialiased=not self.is_large, rasterized=self.is_large, snap=False)
        self.ax.add_collection(cells, autolim=False)
        return cells

    def draw_background(self) -> None:
        """Draw light gray cells, as the background of per-unit charts."""
        self.draw_cells(facecolors="#f6f7f9", edgecolors="#dde1e6")

    def draw_dots(self, diameters: Array, colors: Any, **style: Any) -> None:
        """Draw a disk on each unit whose diameter, in grid steps, is positive."""
        visible = diameters > 0
        dots = EllipseCollection(
            diameters[visible],
            diameters[visible],
            0,
            units="xy",
            offsets=self.positions[visible],
            offset_transform=self.ax.transData,
            facecolors=colors[visible] if isinstance(colors, np.ndarray) else colors,
            **{"edgecolors": "white", "linewidths": 0 if self.is_large else 0.4, **style},
        )
        self.ax.add_collection(dots, autolim=False)

    def draw_lines(self, segments: Any, **style: Any) -> LineCollection:
        """Draw polylines that are given in grid coordinates."""
        lines = LineCollection(segments, capstyle="round", **style)
        self.ax.add_collection(lines, autolim=False)
        return lines

    def draw_labels(self, labels: UnitLabels, **style: Any) -> None:
        """Draw each text on its unit, omitting those that would overlap."""
        self.ax.add_artist(LabelArtist([(self.positions[u], text) for u, text in labels], style))

    def add_colorbar(
        self,
        mappable: ScalarMappable,
        label: str = "",
        integer: bool = False,
        secondary: bool = False,
    ) -> None:
        """Add a colorbar to the right of the map, or below a wide map.

        `integer` restricts the ticks to integers. A `secondary` colorbar is below the map, or
        above a wide map.
        """
        padding = thickness = 0.03 * self.longer_side
        is_horizontal, is_above = self._is_wide or secondary, self._is_wide and secondary
        if is_horizontal:
            length, center = self.longer_side / 2, self.left + self.width / 2
            y = self.top - padding - thickness / 2 if is_above else self.bottom + padding
            box = (center - length / 2, y, length, thickness / 2)
        else:
            box = (self.right + padding, self.top, thickness, self.height)
        ticks = MaxNLocator(
            5, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=1 if integer else 3
        )
        colorbar = self.ax.figure.colorbar(
            mappable,
            cax=self.ax.inset_axes(box, transform=self.ax.transData),
            location="top" if is_above else "bottom" if is_horizontal else "right",
            ticks=ticks,
        )
        style_colorbar(colorbar, label)

    def add_legend(self, names: Sequence[str], colors: Floats) -> None:
        """Add a legend below the map, or above a wide map."""
        names, figure = [truncate_text(name, 40) for name in names], self.ax.figure
        axes_width = self.ax.get_position(original=True).width * figure.bbox.width / figure.dpi
        entry_width = 0.4 + max(measure_text_width(name, "small") for name in names)
        line_count = math.ceil(len(names) / max(1, int(1.1 * axes_width / entry_width)))
        if self._owns_figure and isinstance(figure, Figure):
            figure.set_figheight(figure.get_figheight() + 0.19 * line_count)
        legend = self.ax.legend(
            [Line2D([], [], color=color, marker="o", linestyle="") for color in colors],
            [" "] * len(names),
            loc="lower center" if self._is_wide else "upper center",
            bbox_to_anchor=(0.5, 1 if self._is_wide else 0),
            ncols=math.ceil(len(names) / line_count),
            frameon=False,
            fontsize="small",
            handletextpad=0.1,
            columnspacing=0.8,
            borderaxespad=0.2,
        )
        # Set afterward, because `legend` drops a name that starts with an underscore.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, **LITERAL_TEXT)
