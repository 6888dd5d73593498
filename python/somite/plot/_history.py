"""The training curves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._presentation._colors import ACCENT, CONTRAST
from .._som import SOM, get_model
from ._canvas import create_figure


def history(som: SOM, ax: Axes | None = None) -> Axes:
    """Draw the quantization error and sigma of each training epoch.

    Parameters
    ----------
    som : SOM
        A trained map. A map from `SOM.from_codebook` has no history.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes of the error. Sigma is drawn on twin axes, with its scale on the right.
    """
    errors, sigmas = get_model(som).history.T
    if not len(errors):
        raise ValueError("som has no history: it was created from a codebook, not trained")
    ax = ax or create_figure(6, 3.8).add_subplot()
    twin = ax.twinx()
    epochs = np.arange(1, len(errors) + 1)
    marker = "o" if len(errors) <= 50 else ""
    (error_line,) = ax.plot(epochs, errors, color=ACCENT, marker=marker, markersize=3.5)
    (sigma_line,) = twin.plot(epochs, sigmas, "--", color=CONTRAST, marker=marker, markersize=2)
    ax.set(xlabel="Epoch", ylabel="Quantization error")
    twin.set(ylabel="Sigma, in grid steps", ylim=(0, 1.05 * sigmas.max()))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    twin.legend([error_line, sigma_line], ["Quantization error", "Sigma"], frameon=False)
    for axes in (ax, twin):
        axes.spines["top"].set_visible(False)
    return ax
