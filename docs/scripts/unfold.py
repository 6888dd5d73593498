"""Animate a map unfolding under Kohonen's textbook algorithm: `python unfold.py unfolding.gif`."""

import sys

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.figure import Figure

import somite

STEPS = 6000
# Frames are spaced geometrically, because the map changes fastest in the first steps.
FRAME_STEPS = set(10 * np.geomspace(1, STEPS // 10, 40).round().astype(int))


def write_animation(path: str) -> None:
    """Train on points in a triangle, and draw the mesh at each step in `FRAME_STEPS`."""
    corners = np.array([[0, 0], [1, 0], [0.5, 0.87]])
    X = np.random.default_rng(0).dirichlet([1, 1, 1], 1000) @ corners
    figure = Figure(figsize=(3.6, 3.4))
    ax = figure.add_axes((0, 0, 1, 0.9))
    writer = PillowWriter(fps=5)

    def draw_frame(som: somite.SOM, step: int) -> None:
        if step not in FRAME_STEPS:
            return
        ax.clear()
        somite.plot.mesh(som, X, ax=ax)
        ax.set(title=f"Step {step:,}", xlim=(-0.03, 1.03), ylim=(-0.03, 0.9))
        ax.set_axis_off()
        for _ in range(10 if step == STEPS else 1):
            writer.grab_frame()

    som = somite.SOM(
        (10, 10),
        algorithm="online",
        init="random",
        order="random",
        cutoff=1,
        steps=STEPS,
        sigma=7,
        learning_rate=0.2,
        time_constant=STEPS / np.log(7),
    )
    with writer.saving(figure, path, dpi=90):
        som.fit(X, callback=draw_frame, callback_every=10)


if __name__ == "__main__":
    write_animation(sys.argv[1] if len(sys.argv) > 1 else "unfolding.gif")
