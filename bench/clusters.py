"""Measures the quality and the time of `fit_clusters`.

    python bench/clusters.py quality SETS.npz [--methods graph,ward] [--output scores.json]
    python bench/clusters.py time

`SETS.npz` holds labeled tables as `NAME_X` and `NAME_y`. Label -1 marks rows that are clustered but
not scored. scikit-learn's tables, Fashion-MNIST (if installed) and generated sets are added.
"""

import argparse
import gzip
import json
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.neighbors import KNeighborsClassifier

import somite

type Array = np.typing.NDArray[Any]
#: Each row's cluster for the true count, and for an automatic count.
type Result = tuple[Array | None, Array]

FASHION_DIRECTORY = Path("/usr/share/datasets/fashion-mnist")
#: These were not used to tune the method, nor was any set of `generate_unseen_sets`.
HELD_OUT_NAMES = frozenset(
    {"lsun", "target", "wingnut", "compound", "s2", "a1", "circles", "graph", "mk2", "mk3"}
    | {"trapped_lovers", "chameleon_t7_10k", "ring_noisy", "blobs_200d", "hipc_w2"}
    | {"iris", "wine", "digits"}
)
SMALL_REAL_NAMES = frozenset({"iris", "wine", "wdbc", "ecoli", "yeast", "dermatology"})
STANDARDIZED_NAMES = frozenset({"wine", "wdbc", "dermatology"})
NOISE_SHAPES = frozendict(
    uniform=[(300, 2), (5000, 2), (2000, 10), (1000, 1), (1000, 3), (20_000, 2), (5000, 30)],
    normal=[(1000, 2), (5000, 5), (1000, 50), (200, 4), (20_000, 10), (3000, 200)],
    exponential=[(3000, 3)],
)


class LabeledSet(NamedTuple):
    name: str
    X: Array
    y: Array
    is_unseen: bool = False


def load_sets(path: Path) -> Iterator[LabeledSet]:
    with np.load(path) as archive:
        for name in (key.removesuffix("_X") for key in archive if key.endswith("_X")):
            yield LabeledSet(name, archive[f"{name}_X"], archive[f"{name}_y"])
    for name in ("iris", "wine", "digits"):
        yield LabeledSet(name, *getattr(datasets, f"load_{name}")(return_X_y=True))
    if FASHION_DIRECTORY.exists():
        images, labels = (
            np.frombuffer(gzip.decompress((FASHION_DIRECTORY / name).read_bytes()), np.uint8)
            for name in ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz")
        )
        yield LabeledSet("fashion", images[16:].reshape(-1, 784), labels[8:])
    for kind, width in (("imbalanced", 2), ("imbalanced", 10), ("blobs", 50), ("blobs", 200)):
        sizes = [5000, 2000, 500, 100, 50] if kind == "imbalanced" else [300] * 8
        limit = 20 if width == 2 else 14 / width**0.5
        spreads = np.linspace(1.3, 0.6, len(sizes))
        X, y = datasets.make_blobs(
            sizes, width, cluster_std=spreads, center_box=(-limit, limit), random_state=1
        )
        yield LabeledSet(f"{kind}_{width}d", X, y)
    for name, (X, y) in generate_unseen_sets().items():
        yield LabeledSet(name, X, y, is_unseen=True)
    for kind, shapes in NOISE_SHAPES.items():
        for row_count, width in shapes:
            X = getattr(np.random.default_rng(1), kind)(size=(row_count, width))
            yield LabeledSet(f"{kind}_{row_count}_{width}", X, np.zeros(row_count, int))


def generate_unseen_sets() -> dict[str, tuple[Array, Array]]:
    rng = np.random.default_rng(7)
    blobs, blob_labels = datasets.make_blobs(1500, random_state=170)
    y = np.arange(2400) % 3
    angles = rng.uniform(1, 7, len(y))
    directions = rng.standard_normal((len(y), 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    phases = angles + 2 * np.pi / 3 * y
    spirals = angles[:, None] * np.c_[np.cos(phases), np.sin(phases)]
    return {
        "rings": datasets.make_circles(1500, noise=0.06, factor=0.5, random_state=7),
        "spirals": (spirals + rng.normal(0, 0.12, spirals.shape), y),
        "shells": (directions * (1 + y[:, None]) + rng.normal(0, 0.08, directions.shape), y),
        "sheared": (blobs @ [[0.6, -0.6], [-0.4, 0.8]], blob_labels),
        "varied": datasets.make_blobs(1500, cluster_std=[1, 2.5, 0.5], random_state=170),
        "heavy_tails": (rng.normal(0, 3, (3, 8))[y] + rng.standard_t(3, (len(y), 8)), y),
        "overlapping": datasets.make_blobs(600, 6, centers=5, cluster_std=3.5, random_state=7),
        "hypercube": datasets.make_classification(
            2000,
            12,
            n_informative=6,
            n_classes=4,
            n_clusters_per_class=1,
            class_sep=2,
            random_state=7,
        ),
    }


def run_somite(X: Array, cluster_count: int, method: str) -> Result:
    som = somite.SOM(verbose=False).fit(X)
    given = som.fit_clusters(X, cluster_count, method).predict_cluster(X)
    return given, som.fit_clusters(X, None, method).predict_cluster(X)


def reduce_columns(X: Array) -> Array:
    """Project images on 50 principal components, which keeps the baselines' time short."""
    return PCA(50, random_state=0).fit_transform(X) if X.shape[1] > 500 else X


def run_kmeans(X: Array, cluster_count: int) -> Result:
    """The automatic count has the best silhouette on 1,000 rows."""
    X = reduce_columns(X)
    sample = np.random.default_rng(0).permutation(len(X))[:1000]
    counts = [*range(2, 13), 15, 20, 25, 30]
    candidates = (KMeans(count, n_init=1, random_state=0).fit_predict(X) for count in counts)
    automatic = max(candidates, key=lambda labels: silhouette_score(X[sample], labels[sample]))
    return KMeans(cluster_count, n_init=10, random_state=0).fit_predict(X), automatic


def run_hdbscan(X: Array, cluster_count: int) -> Result:
    """A row that HDBSCAN marks as noise takes the label of the nearest clustered row."""
    X = reduce_columns(X)
    labels = HDBSCAN(min_cluster_size=15, copy=True).fit_predict(X)
    if (is_noise := labels < 0).any() and not is_noise.all():
        classifier = KNeighborsClassifier(1).fit(X[~is_noise], labels[~is_noise])
        labels[is_noise] = classifier.predict(X[is_noise])
    return None, labels


METHODS: frozendict[str, Callable[[Array, int], Result]] = frozendict(
    graph=lambda X, count: run_somite(X, count, "graph"),
    ward=lambda X, count: run_somite(X, count, "ward"),
    kmeans=run_kmeans,
    hdbscan=run_hdbscan,
)


def score_set(labeled: LabeledSet, method: str) -> dict[str, Any]:
    name, X, y = labeled.name, labeled.X.astype(np.float32), labeled.y.astype(int)
    if name in STANDARDIZED_NAMES:
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    true_count = len(np.unique(y[y >= 0]))
    given, automatic = METHODS[method](X, true_count)
    return {
        "name": name,
        "method": method,
        "is_unseen": labeled.is_unseen,
        "true_count": true_count,
        "count": len(np.unique(automatic)),
        "given": np.nan if given is None else adjusted_rand_score(y[y >= 0], given[y >= 0]),
        "automatic": adjusted_rand_score(y[y >= 0], automatic[y >= 0]),
    }


def print_scores(scores: pd.DataFrame) -> None:
    """Print the adjusted Rand index per set and per collection, and the results on noise."""
    noise, scores = scores[scores.true_count == 1], scores[scores.true_count > 1]
    columns = ["given", "automatic"]
    print(scores.pivot_table(columns, "name", "method").round(2).to_string())
    for title, selected in {
        "collection": ~scores.is_unseen,
        "held out of tuning": scores.name.isin(HELD_OUT_NAMES),
        "generated, held out of tuning": scores.is_unseen,
        "small real tables": scores.name.isin(SMALL_REAL_NAMES),
    }.items():
        print(f"\n{title}: {scores[selected].name.nunique()} sets")
        print(scores[selected].groupby("method")[columns].mean().round(3).to_string())
    print(f"\nleft as one cluster, of {noise.name.nunique()} noise sets")
    print((noise["count"] == 1).groupby(noise.method).sum().to_string())


def measure_seconds(function: Callable[..., object], *arguments: object) -> float:
    """Return the best time of three calls."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def print_times() -> None:
    X, _ = datasets.make_blobs(1_000_000, 32, centers=20, center_box=(-4, 4), random_state=0)
    noise = np.random.default_rng(0).standard_normal(X.shape, np.float32)
    for name, rows in (("blobs", X.astype(np.float32)), ("noise", noise)):
        for shape in (None, (10, 10), (100, 100)):
            som = somite.SOM(shape, verbose=False)
            times = {"fit": measure_seconds(som.fit, rows)} | {
                method: measure_seconds(som.fit_clusters, rows, None, method)
                for method in ("graph", "ward")
            }
            print(name, som.shape_, *(f"{key} {value:.2f} s" for key, value in times.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the quality or the time of fit_clusters.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("time")
    quality = commands.add_parser("quality")
    quality.add_argument("sets", type=Path, help="an .npz file of NAME_X and NAME_y arrays")
    quality.add_argument("--methods", default=",".join(METHODS))
    quality.add_argument("--names", default="", help="a regular expression that selects sets")
    quality.add_argument("--output", type=Path, help="also write the scores to this JSON file")
    arguments = parser.parse_args()
    if arguments.command == "time":
        return print_times()
    records = [
        score_set(labeled, method)
        for labeled in load_sets(arguments.sets)
        if re.search(arguments.names, labeled.name)
        for method in arguments.methods.split(",")
    ]
    if arguments.output:
        arguments.output.write_text(json.dumps(records))
    print_scores(pd.DataFrame(records))


if __name__ == "__main__":
    main()
