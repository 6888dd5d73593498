"""Saves small models that together have every field, into the directory that the argument names."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import somite

X = np.random.default_rng(0).random((40, 3))
with_missing = np.where(X < 0.1, np.nan, X)
frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] < 0.5, "low", "high"), "c": X[:, 2]})
SHAPE = (2, 3)


def create_map(**parameters):
    return somite.SOM(SHAPE, **parameters)


maps = [
    create_map(scale="standard", feature_weight=[1, 2, 0]).fit(with_missing),
    create_map(grid="hex", toroidal=True, metric="correlation").fit(X.astype(np.float32)),
    create_map().fit(X).fit_clusters(X, 2, names=["a", "b"]).fit_outlier_threshold(X),
    create_map(init=create_map().fit(X), neighborhood="bubble").fit(X, callback=lambda *_: True),
    create_map(algorithm="online", cutoff=1).fit(X, callback=lambda *_: True),
    create_map().fit(frame).fit_outlier_threshold(frame, per_unit=True),
    create_map().fit(np.tile(X, 2).reshape(40, 2, 3)),
    create_map(layers=[somite.Layer([0, 1]), somite.Layer([2], "manhattan", 2)]).fit(X),
    create_map(metric="dtw").fit(X),
    create_map(metric="tanimoto").fit(X),
]
for index, som in enumerate(maps):
    for training_state in (False, True):
        som.save(Path(sys.argv[1], f"seed-{index}-{training_state}.som"), training_state)
