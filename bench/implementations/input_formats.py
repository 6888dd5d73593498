"""Converts an array of rows to other input formats."""

from typing import Any

import numpy as np


def insert_nans(rows: Any) -> Any:
    """Replace a random tenth of the values with NaN."""
    return np.where(np.random.default_rng(0).random(rows.shape) < 0.1, np.nan, rows)


def to_pandas(rows: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(rows).add_prefix("c")


def to_nullable_pandas(rows: Any) -> Any:
    return to_pandas(rows).astype("Float32")


def to_polars(rows: Any) -> Any:
    import polars as pl

    return pl.DataFrame({f"c{index}": column.copy() for index, column in enumerate(rows.T)})
