"""Every public call, with its expected time complexity."""

import inspect
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import somite
from bench.measure import measure_call

# A letter for each factor of the complexity: rows, columns, units. "uu" is quadratic in the units.
SEARCH_COMPLEXITY = "rcu"


class Call(NamedTuple):
    name: str
    complexity: str
    run: Callable[[], Any]


class Fixture:
    """A trained map, its rows and an output directory."""

    def __init__(
        self, row_count: int, column_count: int, shape: tuple[int, int], output_directory: Path
    ) -> None:
        from bench.datasets import generate_manifold  # Slow to import, and only workers need it.

        self.rows = generate_manifold(row_count, column_count, seed=9).astype(np.float32)
        self.labels = np.digitize(self.rows[:, 0], [-0.5, 0, 0.5])
        self.shape, self.output_directory = shape, output_directory
        self.som = somite.SOM(shape).fit(self.rows).fit_clusters(self.rows)
        self.som.fit_outlier_threshold(self.rows)

    def bind_arguments(self, function: Callable[..., Any]) -> partial[Any]:
        """Return `function` with a value for each required argument."""
        values = {"som": self.som, "X": self.rows, "values": self.som.umatrix()}
        values |= {"labels": self.labels, "groups": self.labels}
        parameters = inspect.signature(function).parameters.values()
        names = [each.name for each in parameters if each.default is each.empty]
        return partial(function, **{name: values[name] for name in names})


def time_calls(group: str, *size: Any) -> dict[str, tuple[str, float]]:
    """Return each call's complexity and time."""
    results = {}
    for name, complexity, run in GROUPS[group](Fixture(*size)):
        results[name] = complexity, measure_call(run, timeout=0.25)[0].seconds
    return results


def _list_core_calls(fixture: Fixture) -> Iterator[Call]:
    som, rows, path = fixture.som, fixture.rows, fixture.output_directory / "surface.som"
    for name in "fit", "fit_predict", "fit_transform":
        yield Call(name, SEARCH_COMPLEXITY, partial(getattr(somite.SOM(fixture.shape), name), rows))
    online = somite.SOM(fixture.shape, algorithm="online", epochs=1)
    yield Call("fit, online", SEARCH_COMPLEXITY, partial(online.fit, rows))
    copy = pickle.loads(pickle.dumps(som))
    yield Call("partial_fit", SEARCH_COMPLEXITY, partial(copy.partial_fit, rows))
    training_methods = {"fit", "fit_predict", "fit_transform", "partial_fit"}
    for name, method in inspect.getmembers(som, inspect.ismethod):
        if (
            name[0] != "_"
            and name not in training_methods
            and "X" in inspect.signature(method).parameters
        ):
            yield Call(name, SEARCH_COMPLEXITY, fixture.bind_arguments(method))
    yield Call("nearest, k=10", SEARCH_COMPLEXITY, partial(som.nearest, rows, 10))
    yield Call("update", "cu", partial(copy.update, som.accumulate(rows), 2.0))
    yield Call("umatrix", "cu", som.umatrix)
    yield Call("cluster", "cu", somite.SOM(fixture.shape).fit(rows).cluster)
    yield Call("spanning_tree", "cuu", som.spanning_tree)
    yield Call("from_codebook", "cu", partial(somite.SOM.from_codebook, som.codebook_))
    yield Call("save", "cu", partial(som.save, path))
    yield Call("load", "cu", partial(somite.load, path))
    yield Call("pickle", "cu", lambda: pickle.loads(pickle.dumps(som)))
    yield Call("get_params, set_params", "", lambda: copy.set_params(**copy.get_params()))
    yield Call("build_info", "", somite.build_info)


def _list_metric_calls(fixture: Fixture) -> Iterator[Call]:
    yield from _list_functions(somite.metrics, fixture, {"topographic_product": "cuu"})


def _list_plot_calls(fixture: Fixture) -> Iterator[Call]:
    from matplotlib import pyplot

    def draw_plot(plot: Callable[[], Any]) -> None:
        plot().figure.canvas.draw()
        pyplot.close("all")

    pyplot.switch_backend("agg")
    complexities = {"sammon": "cuu", "tree": "cuu"}
    for name, complexity, plot in _list_functions(somite.plot, fixture, complexities):
        yield Call(name, complexity, partial(draw_plot, plot))
    page = fixture.output_directory / "surface.html"
    yield Call(
        "report",
        SEARCH_COMPLEXITY,
        partial(somite.report, fixture.som, fixture.rows, page, fixture.labels),
    )


def _list_estimator_calls(fixture: Fixture) -> Iterator[Call]:
    for name in somite.sklearn.__all__:
        estimator = getattr(somite.sklearn, name)(shape=fixture.shape)
        yield Call(
            f"{name}.fit", SEARCH_COMPLEXITY, partial(estimator.fit, fixture.rows, fixture.labels)
        )
        for query in "predict", "predict_proba", "transform", "decision_function", "score_samples":
            if hasattr(estimator, query):
                yield Call(
                    f"{name}.{query}",
                    SEARCH_COMPLEXITY,
                    partial(getattr(estimator, query), fixture.rows),
                )


def _list_file_calls(fixture: Fixture) -> Iterator[Call]:
    table, model = (
        fixture.output_directory / "surface.csv",
        fixture.output_directory / "surface.som",
    )
    header = ",".join(f"c{index}" for index in range(fixture.rows.shape[1]))
    np.savetxt(table, fixture.rows, "%.5f", ",", header=header, comments="")
    yield Call("io.read_table", "rc", partial(somite.io.read_table, table))
    for suffix in ".cod", ".wts":
        path = model.with_suffix(suffix)
        yield Call(
            f"io.write_codebook {suffix}",
            "cu",
            partial(somite.io.write_codebook, fixture.som, path),
        )
        yield Call(f"io.read_codebook {suffix}", "cu", partial(somite.io.read_codebook, path))

    def create_command_call(complexity: str, *arguments: str | Path) -> Call:
        command = [sys.executable, "-m", "somite", *arguments]
        return Call(
            f"somite {arguments[0]}", complexity, partial(subprocess.run, command, check=True)
        )

    yield create_command_call("", "--help")
    yield create_command_call(
        SEARCH_COMPLEXITY, "train", table, "-o", model, "--shape", "{}x{}".format(*fixture.shape)
    )
    yield create_command_call(
        SEARCH_COMPLEXITY, "map", model, table, "-o", fixture.output_directory / "mapped.csv"
    )
    yield create_command_call(
        SEARCH_COMPLEXITY, "report", model, table, "-o", fixture.output_directory / "surface.html"
    )
    yield create_command_call("cu", "info", model)
    yield create_command_call("cu", "convert", model, model.with_suffix(".npy"))


def _list_functions(module: Any, fixture: Fixture, complexities: dict[str, str]) -> Iterator[Call]:
    """Yield each public function of `module`, bound to its required arguments."""
    for name in module.__all__:
        call = fixture.bind_arguments(getattr(module, name))
        default_complexity = SEARCH_COMPLEXITY if "X" in call.keywords else "cu"
        label = f"{module.__name__.removeprefix('somite.')}.{name}"
        yield Call(label, complexities.get(name, default_complexity), call)


GROUPS = {
    "core": _list_core_calls,
    "measures": _list_metric_calls,
    "estimators": _list_estimator_calls,
    "plots": _list_plot_calls,
    "files": _list_file_calls,
}
