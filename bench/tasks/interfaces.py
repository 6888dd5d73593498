"""Times each feature through Python, C++ and the command line, on a small and a large table."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import somite
from bench.measure import Measurement, measure_call
from bench.results import Comparison
from bench.session import Session
from bench.tasks import cpp
from bench.tasks.compare import Benchmark, compare_results

ROW_COUNTS = 2000, 500_000
SIDE = 14
FEATURE_COUNT = 24
TRAIN = f"train table.parquet -o output.som --shape {SIDE}x{SIDE} --scale none --labels sample"
MAP = "map model.som table.parquet -o output.parquet"
DESCRIBE = "describe model.som table.parquet -o output.csv"


@dataclass(frozen=True)
class Call:
    """One job in each interface that has it. `run_python` takes the map, rows and sample labels."""

    run_python: Callable[..., Any]
    cpp_name: str = ""
    command: str = ""


@dataclass(frozen=True)
class Feature:
    """Calls on a map with `parameters`, whose rows are "numbers", "bits" or a "mixed" frame."""

    calls: dict[str, Call]
    parameters: dict[str, Any] = field(default_factory=dict)
    row_kind: str = "numbers"


def _list_map_calls(train_options: str) -> dict[str, Call]:
    return {
        "fit": Call(lambda som, X, _: som.fit(X).codebook_, "fit", f"{TRAIN} {train_options}"),
        "predict": Call(lambda som, X, _: som.predict(X), "predict", MAP),
    }


def _create_cluster_call(method: str) -> Call:
    return Call(
        lambda som, X, _: som.fit_clusters(X, method=method).unit_clusters_,
        method,
        f"{TRAIN} --clusters auto --cluster-method {method}",
    )


FEATURES = {
    "plain": Feature(_list_map_calls("")),
    "clusters": Feature(
        {
            **{method: _create_cluster_call(method) for method in ("graph", "ward", "consensus")},
            "predict_cluster": Call(lambda som, X, _: som.predict_cluster(X), "predict_cluster"),
            "describe_clusters": Call(lambda som, X, _: som.describe_clusters(X), "", DESCRIBE),
            "describe_groups": Call(somite.SOM.describe_groups, "", f"{DESCRIBE} --by sample"),
            "count_groups": Call(somite.SOM.count_groups),
            "aggregate, median": Call(lambda som, X, _: som.aggregate(X, statistic="median")),
        }
    ),
    "outliers": Feature(
        {
            "fit_outlier_threshold": Call(
                lambda som, X, _: som.fit_outlier_threshold(X), "", f"{TRAIN} --contamination 0.05"
            ),
            "per_unit": Call(lambda som, X, _: som.fit_outlier_threshold(X, per_unit=True)),
            "predict_outlier": Call(lambda som, X, _: som.predict_outlier(X), "predict_outlier"),
        }
    ),
    "projection": Feature(
        {
            "embed": Call(lambda som, X, _: som.embed(X), "embed"),
            "spanning_tree": Call(lambda som, *_: som.spanning_tree(), "spanning_tree"),
        }
    ),
    "mixed-table": Feature(_list_map_calls("--categorical auto"), row_kind="mixed"),
    "two-layers": Feature(
        _list_map_calls("--layer 0-15 --layer 16-23:manhattan"),
        {"layers": [somite.Layer(range(16)), somite.Layer(range(16, 24), "manhattan")]},
    ),
    "series": Feature(_list_map_calls("--metric dtw"), {"metric": "dtw"}),
    "fingerprints": Feature(_list_map_calls("--metric tanimoto"), {"metric": "tanimoto"}, "bits"),
}


def _generate_table(row_kind: str, row_count: int) -> tuple[Any, Any, Any]:
    """Return a frame of 12 groups, its rows as Python passes them, and each row's sample label."""
    import pandas as pd

    rng = np.random.default_rng(11)
    groups = rng.integers(12, size=row_count)
    values = rng.normal(2 * rng.normal(size=(12, FEATURE_COUNT))[groups])
    frame = pd.DataFrame(values > 1 if row_kind == "bits" else values, dtype=np.float32)
    frame = frame.add_prefix("feature_")
    if row_kind == "mixed":
        frame["plan"] = np.array(["basic", "plus", "pro"])[groups % 3]
        frame["region"] = rng.choice(["east", "north", "south", "west"], row_count)
    rows = frame if row_kind == "mixed" else np.ascontiguousarray(frame)
    return frame, rows, rng.choice(list("abcdefgh"), row_count)


def _write_inputs(name: str, row_count: int, directory: Path) -> None:
    import pandas as pd

    frame, rows, samples = _generate_table(FEATURES[name].row_kind, row_count)
    frame.assign(sample=samples).to_parquet(directory / "table.parquet")
    pd.get_dummies(frame).to_numpy(np.float32).tofile(directory / "rows")
    som = somite.SOM((SIDE, SIDE), **FEATURES[name].parameters).fit(rows)
    som.fit_clusters(rows).fit_outlier_threshold(rows).save(directory / "model.som")


def _time_python(name: str, row_count: int, directory: Path) -> dict[str, tuple[Measurement, Any]]:
    """Return each call's measurement and, if C++ has the call too, its result."""
    feature = FEATURES[name]
    _, rows, samples = _generate_table(feature.row_kind, row_count)
    results = {}
    for case, call in feature.calls.items():
        measurement, result = measure_call(
            lambda som, call=call: call.run_python(som, rows, samples),
            partial(somite.load, directory / "model.som"),
        )
        results[case] = measurement, result if call.cpp_name else None
    return results


def _time_command(session: Session, command: str) -> float:
    directory = session.temporary_directory
    file_names = "table.parquet", "model.som", "output.som", "output.parquet", "output.csv"
    words = [directory / word if word in file_names else word for word in command.split()]
    measurement, _ = measure_call(
        lambda: session.run_command(sys.executable, "-m", "somite", *words)
    )
    for path in directory.glob("output.*"):
        path.unlink()
    return measurement.seconds


def _compare_interfaces(name: str, row_count: int, session: Session) -> Iterator[Comparison]:
    cpp.build_programs(session)
    directory = session.temporary_directory
    session.run_job(_write_inputs, name, row_count, directory)
    python_results = session.run_job(_time_python, name, row_count, directory)
    for case, call in FEATURES[name].calls.items():
        measurement, result = python_results[case]
        baselines = {}
        if call.cpp_name:
            program = cpp.BUILD_DIRECTORY / "somite_bench_features"
            baselines["C++"] = Measurement(
                float(session.run_command(program, directory, call.cpp_name))
            )
            if not np.array_equal(np.fromfile(directory / "result"), result.ravel()):
                measurement.errors.append("the results of C++ and Python differ")
        if call.command:
            measurement.related_seconds["command"] = _time_command(session, call.command)
        yield compare_results(measurement, baselines, is_cost_ratio=True, case=case)


BENCHMARKS = [
    Benchmark("interfaces", name, f"{count}-rows", partial(_compare_interfaces, name, count))
    for count in ROW_COUNTS
    for name in FEATURES
]
