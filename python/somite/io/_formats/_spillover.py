"""Compensation: removing each fluorochrome's signal from the other channels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from somite._extras import require
from somite.io._inference._names import format_list
from somite.io._options import OptionError

_REMEDY = "none, or to a CSV file of the spillover matrix"


def format_spillover(names: Sequence[str], matrix: NDArray[np.floating]) -> str:
    """Return a matrix from a table as the text of an FCS file's $SPILLOVER keyword."""
    if matrix.shape != (len(names),) * 2 or not np.allclose(matrix.diagonal(), 1):
        raise ValueError(
            f"a spillover matrix is square, with 1 on its diagonal, but this has the shape "
            f"{matrix.shape} and the diagonal {matrix.diagonal()[:5].tolist()}"
        )
    # FlowJo appends the marker to each name.
    names = [name.partition(" :: ")[0] for name in names]
    return ",".join(map(str, [len(names), *names, *matrix.ravel().tolist()]))


def compute_compensation(
    spillover: str, names: list[str], markers: list[str]
) -> NDArray[np.float64] | None:
    """Return the matrix that compensates rows of all channels, or None if none is needed."""
    size, *items = spillover.strip().split(",")
    # The MACSQuant writes names without values.
    if not items or size == str(len(items)):
        return None
    try:
        matrix, channels = require("flowutils.compensate").get_spill(spillover)
        if not np.isfinite(matrix).all() or np.linalg.cond(matrix) > 1e12:
            raise ValueError("it has no inverse")
    except ValueError as error:
        cause = f"the spillover matrix is invalid ({error})"
        raise OptionError(cause, compensation=_REMEDY) from None
    numbers = [str(number) for number in range(1, len(names) + 1)]
    indices = {key: i for keys in (numbers, markers, names) for i, key in enumerate(keys)}
    if absent := [channel for channel in channels if channel not in indices]:
        # FlowJo renames the channels that it has compensated, and keeps the matrix.
        if any(f"{prefix}Comp-{name}" in names for name in absent for prefix in ("", "FJ")):
            return None
        cause = f"the file lacks the spillover matrix's channels {format_list(absent)}"
        raise OptionError(cause, compensation=_REMEDY)
    columns = [indices[channel] for channel in channels]
    compensation = np.eye(len(names))
    compensation[np.ix_(columns, columns)] = np.linalg.inv(matrix)
    return compensation
