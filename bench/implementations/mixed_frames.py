"""Times a fit on a frame with categorical columns, beside one on its encoded float32 array."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import somite
from bench.implementations.cliff_calls import Pairs
from bench.measure import Measurement, measure_call

ROW_COUNT = 1_000_000
LEVEL_COUNTS = (2, 2, 3, 3, 4, 5, 6, 8, 10, 12)


def generate_mixed_frame() -> pd.DataFrame:
    """Return 20 groups in 10 numeric columns, and 10 categories that mostly follow the group."""
    rng = np.random.default_rng(0)
    groups = rng.integers(20, size=ROW_COUNT)
    numbers = 3 * rng.standard_normal((20, 10), np.float32)[groups]
    frame = pd.DataFrame(numbers + rng.standard_normal(numbers.shape, np.float32)).add_prefix("x")
    for index, count in enumerate(LEVEL_COUNTS):
        typical, other = rng.integers(count, size=20)[groups], rng.integers(count, size=ROW_COUNT)
        codes = np.where(rng.random(ROW_COUNT) < 0.8, typical, other)
        frame[f"c{index}"] = pd.Categorical.from_codes(
            codes, [f"level {i:02}" for i in range(count)]
        )
    return frame


def time_mixed_frames() -> Pairs:
    frame = generate_mixed_frame()
    encoded = np.ascontiguousarray(pd.get_dummies(frame).to_numpy(np.float32))
    weights = somite.SOM((1, 2), epochs=1).fit(frame).scale_ ** 2
    text = pl.from_pandas(frame).cast({pl.Categorical: pl.String})
    frames = {"pandas category": frame, "pandas str": text.to_pandas(), "polars String": text}

    def measure_fit(X: Any, **parameters: Any) -> Measurement:
        return measure_call(partial(somite.SOM((20, 20), **parameters).fit, X), timeout=2)[0]

    plain = measure_fit(encoded, feature_weight=weights)
    return [(name, measure_fit(X), plain) for name, X in frames.items()]
