"""Text on a map's cells, laid out at each draw so that it does not overlap at any size or zoom."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text
from matplotlib.transforms import IdentityTransform

from .._presentation._text import wrap_label
from .._types import Floats, Integers

#: Text properties that stop matplotlib from parsing user-supplied text as a formula.
LITERAL_TEXT: Mapping[str, Any] = frozendict(parse_math=False, usetex=False)
#: Text properties of a label that must be legible on any background.
BOXED_TEXT: Mapping[str, Any] = frozendict(
    fontsize="small",
    fontweight="bold",
    bbox={"boxstyle": "round,pad=0.22", "facecolor": "white", "alpha": 0.9, "linewidth": 0},
)
# Candidate vertical offsets, in line heights, in the order that they are tried.
_OFFSETS = 0.55 * np.array([0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5, -6, 6])


class LabelArtist(Artist):
    """Texts at grid positions. A text that would overlap an earlier one is omitted."""

    zorder = 5

    def __init__(self, labels: Sequence[tuple[Floats, str]], style: dict[str, Any]) -> None:
        super().__init__()
        self.set_in_layout(False)
        style = {"color": "#111111", "fontsize": 7, "ha": "center", "va": "center", **style}
        # The lines of one label are closer together than two labels.
        style["linespacing"] = 1.1
        # Horizontal and vertical padding in line heights, which includes the box of BOXED_TEXT.
        self._padding = np.array([0.7, 0.6] if "bbox" in style else [0.4, 0.3])
        self._points = np.reshape([point for point, _ in labels], (-1, 2))
        self._texts = [Text(text=wrap_label(text), **style, **LITERAL_TEXT) for _, text in labels]
        for text in self._texts:
            text.set_transform(IdentityTransform())
        self._drawn_texts: list[Artist] = []

    def get_children(self) -> list[Artist]:
        """Return the texts that the last draw did not omit."""
        return self._drawn_texts

    def draw(self, renderer: RendererBase) -> None:
        """Position the texts greedily, and draw them."""
        self._drawn_texts = []
        if not self.get_visible() or self.axes is None or not self._texts:
            return
        bounds, cell_size = self.axes.bbox, self._get_cell_size()
        for text in self._texts:
            text.set_figure(self.axes.figure)
        sizes = np.array([text.get_window_extent(renderer).size for text in self._texts])
        line_heights = sizes[:, 1] / [1 + text.get_text().count("\n") for text in self._texts]
        extents = (sizes + self._padding * line_heights[:, None]) / 2
        stack_offsets = _compute_stack_offsets(self._points, 2.02 * extents[:, 1], 0.9 * cell_size)

        boxes = np.empty((0, 4))  # x, y, half width, half height
        for index, (x, y) in enumerate(self.get_transform().transform(self._points)):
            if not bounds.contains(x, y):
                continue
            width, extent, text = sizes[index, 0], extents[index], self._texts[index]
            if width < bounds.width:
                x = np.clip(x, bounds.x0 + width / 2, bounds.x1 - width / 2)
            # A text may move vertically, but its center stays in its cell.
            offsets = np.r_[stack_offsets[index], _OFFSETS * line_heights[index]]
            for offset in offsets[np.abs(offsets) < 0.4 * cell_size]:
                center = x, y + offset
                if (np.abs(boxes[:, :2] - center) >= boxes[:, 2:] + extent).any(axis=1).all():
                    boxes = np.vstack([boxes, [*center, *extent]])
                    text.set_position(center)
                    text.draw(renderer)
                    self._drawn_texts.append(text)
                    break
        self.stale = False

    def _get_cell_size(self) -> float:
        """Return the length of one grid step in pixels."""
        return float(np.ptp(self.get_transform().transform([(0, 0), (0, 1)])[:, 1]))


class CountArtist(LabelArtist):
    """A count in each cell, at the largest font size that fits. Below 4 points, none is drawn."""

    def __init__(self, points: Floats, counts: Integers, colors: Sequence[str]) -> None:
        super().__init__(list(zip(points, map(str, counts), strict=True)), {})
        self._digit_count = len(str(counts.max(initial=0)))
        for text, color in zip(self._texts, colors, strict=True):
            text.set_color(color)

    def draw(self, renderer: RendererBase) -> None:
        """Set the font size, and draw the counts."""
        cell_points = self._get_cell_size() / np.asarray(renderer.points_to_pixels(1)).item()
        fontsize = min(cell_points / (0.7 * self._digit_count + 1.1), 10)
        self._drawn_texts = []
        if fontsize >= 4:
            for text in self._texts:
                text.set_fontsize(fontsize)
            super().draw(renderer)


def _compute_stack_offsets(points: Floats, heights: Floats, max_height: float) -> Floats:
    """Return offsets that center on each point a stack of its texts, at most `max_height` high."""
    offsets = np.zeros(len(points))
    for point in np.unique(points, axis=0):
        stack = np.flatnonzero((points == point).all(axis=1))
        stack = stack[np.cumsum(heights[stack]) <= max_height]
        offsets[stack] = (heights[stack].sum() + heights[stack]) / 2 - np.cumsum(heights[stack])
    return offsets
