"""Each command's function takes the arguments, writes the outputs and returns the summary."""

import math
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import somite
from somite._data import choose_cluster_method, choose_sigma, get_schema
from somite._som import DEFAULTS
from somite.cli._arguments import INIT_METHODS
from somite.cli._demo import run_demo
from somite.cli._inputs import check_cluster_count, open_data, open_model, parse_cluster_count
from somite.cli._labels import (
    create_label_parser,
    filter_labels,
    get_candidate_labels,
    get_label_options,
    get_omission_notes,
)
from somite.cli._layers import (
    UNSCALED_METRICS,
    exempt_layers_from_scale,
    format_layer,
    resolve_layers,
)
from somite.cli._map import run_map
from somite.cli._outputs import check_outputs, stage_output
from somite.cli._profile import run_describe
from somite.cli._summary import Summary, log_progress
from somite.cli._summary_fields import (
    describe_data,
    describe_map,
    describe_quality,
    describe_stored_results,
)
from somite.io import read_codebook, write_codebook
from somite.io._dataset import Dataset
from somite.io._formats._write_codebook import DATA_SUFFIXES, check_exportable, write_scaled_data
from somite.io._inference._names import format_list, match_names
lazy from somite._analysis import check_contamination
lazy from somite._report import report

_EXPORT_SUFFIXES = (*DATA_SUFFIXES, ".npy", ".umx")


def run_train(arguments: Namespace) -> Summary:
    init_path = None if arguments.init in INIT_METHODS else arguments.init
    if Path(arguments.output).suffix.lower() in _EXPORT_SUFFIXES:
        raise ValueError("train writes a .som file; use 'somite convert' for other formats")
    if arguments.report == "-":
        raise ValueError("for a report on standard output, use 'somite report -o -'")
    check_outputs(
        [(arguments.output, "model"), (arguments.report, "report")], [*arguments.data, init_path]
    )
    init = None if init_path is None else read_codebook(init_path)
    cluster_count = parse_cluster_count(arguments.clusters)
    if shape := arguments.shape or (None if init is None else init.shape_):
        check_cluster_count(cluster_count, math.prod(shape), "units")
    if arguments.contamination is not None:
        check_contamination(arguments.contamination)
    if init is not None:
        _check_categorical(arguments.categorical or (), list(map(str, init.categories_)))
    inherited = {} if init is None else init._model.read_options
    if arguments.cluster_method and arguments.clusters is None:
        raise ValueError("--cluster-method requires --clusters")
    som = somite.SOM(**_get_parameters(arguments, init))
    with open_data(arguments, init) as data:
        som.sigma = choose_sigma(som.get_params(), data.final_sigma)
        # Transformed channels share a scale, and standardizing would amplify the unstained ones.
        if arguments.scale is None and data.preprocessing.get("transform", "none") != "none":
            som.scale = None
        check_cluster_count(cluster_count, data.row_count, "rows")
        X = data.get_map_input()
        if arguments.layers:
            init_names = None if init is None else init._model.names
            som.layers = resolve_layers(arguments.layers, data.columns, init_names)
            if arguments.scale is None and som.scale is not None:
                exempt_layers_from_scale(som, X)
        log_progress(
            arguments, f"Training on {data.row_count:,} rows of {len(data.columns):,} columns"
        )
        model = som.fit(X)._model
        # Generated names (x0, x1, ...) are stored only if they identify a subset of the columns.
        if model.names is None and (data.has_names or data.excluded_columns):
            model = model.with_names(data.columns)
        som._state = model.with_read_options(
            inherited | data.read_options | get_label_options(arguments, data, inherited)
        )
        if arguments.clusters is not None:
            _fit_clusters(arguments, som, data, X, cluster_count)
        if arguments.contamination is not None:
            log_progress(arguments, "Estimating the outlier threshold")
            som.fit_outlier_threshold(X, arguments.contamination)
        with stage_output(arguments.output) as path:
            som.save(path)
        summary = describe_data(data) | describe_map(som) | describe_quality(som, X, data.row_count)
        summary |= describe_stored_results(som)
        if arguments.report:
            summary |= _write_report(arguments, som, data, X, arguments.report)
        if data.category_candidates and not arguments.categorical and init is None:
            names = format_list(data.category_candidates, 5)
            note = f"to train on the text columns too ({names}), add --categorical auto"
            summary["notes"] = [*summary["notes"], note]
    return summary | {"outputs": [name for name in (arguments.output, arguments.report) if name]}


def _check_categorical(selectors: Iterable[str], categories: list[str]) -> None:
    """Raise `ValueError` unless `selectors` select only `categories`, those of the initial map."""
    for selector in selectors:
        parts = [selector] if selector in categories else selector.split(",")
        if not categories or not all(p == "auto" or match_names(categories, [p]) for p in parts):
            raise ValueError("--categorical cannot add columns to the map given as --init")


def _get_parameters(arguments: Namespace, init: somite.SOM | None) -> dict[str, Any]:
    given = {
        name: value for name in DEFAULTS if (value := getattr(arguments, name, None)) is not None
    }
    given.pop("categorical", None)  # The reader gives those columns a categorical type.
    given["verbose"] = False if arguments.quiet else arguments.verbose or "auto"
    metrics = {layer.metric for layer in arguments.layers or ()} or {arguments.metric}
    if init is not None:
        given["init"] = init
        given = {name: getattr(init, name) for name in ("metric", "layers", "dtw_window")} | given
    elif not metrics <= UNSCALED_METRICS:
        given.setdefault("scale", "standard")
    if given.get("scale") == "none":
        if init is not None and get_schema(init._model).is_scaled(init.scale_):
            raise ValueError("--scale none cannot undo the scale of the map given as --init")
        del given["scale"]
    return given


def _fit_clusters(
    arguments: Namespace, som: somite.SOM, data: Dataset, X: Any, cluster_count: int | None
) -> None:
    check_cluster_count(cluster_count, som._model.grid.units, "units")
    log_progress(arguments, "Finding clusters")
    default_method = choose_cluster_method(
        data.cluster_method, cluster_count, som._model.grid.units
    )
    try:
        som.fit_clusters(X, cluster_count, arguments.cluster_method or default_method)
    except ValueError as error:
        raise ValueError(str(error).replace("n_clusters", "--clusters")) from None


def run_report(arguments: Namespace) -> Summary:
    check_outputs([(arguments.output, "report")], [arguments.model, *arguments.data])
    som = open_model(arguments)
    with open_data(arguments, som) as data:
        X = data.get_map_input()
        summary = describe_data(data) | describe_quality(som, X, data.row_count)
        summary |= _write_report(arguments, som, data, X, arguments.output)
    return summary | {"outputs": [arguments.output]}


def _write_report(
    arguments: Namespace, som: somite.SOM, data: Dataset, X: Any, output: str
) -> Summary:
    log_progress(arguments, f"Writing {output}")
    options = get_label_options(arguments, data, som._model.read_options)
    candidates = data.read_labels(get_candidate_labels(data, options))
    labels = {name: candidates[name] for name in filter_labels(options, [candidates])}
    values = create_label_parser(data, list(labels))(labels) if labels else None
    with stage_output(output) as path:
        report(som, X, path, labels=values)
    notes = [*data.notes, *get_omission_notes(data, labels, "report")]
    return {"notes": notes, "embedded_columns": [*labels, *data.columns]}


def run_info(arguments: Namespace) -> Summary:
    som = open_model(arguments)
    history = som.history_
    summary = describe_map(som) | describe_stored_results(som)
    parameters = {
        name: value.tolist() if hasattr(value, "tolist") else value
        for name, value in som.get_params().items()
        if name not in (*summary, "init", "n_threads", "verbose") and value is not None
    }
    if som.layers:
        parameters["layers"] = [format_layer(layer) for layer in som.layers]
    return summary | {
        "n_columns": som.n_features_in_,
        "columns": som._model.names,
        **({"categories": som.categories_} if som.categories_ else {}),
        "epochs": len(history) or None,
        "last_epoch_error": float(history["error"][-1]) if len(history) else None,
        "parameters": parameters,
        "read_options": som._model.read_options,
    }


def run_convert(arguments: Namespace) -> Summary:
    suffix = ".som" if arguments.output == "-" else Path(arguments.output).suffix.lower()
    scaled = arguments.data is not None
    if scaled and suffix not in DATA_SUFFIXES:
        raise ValueError("--data requires a .cod or .wts output")
    grid = {name: getattr(arguments, name) for name in ("shape", "grid", "toroidal")}
    outputs = [(arguments.output, f"{suffix} file" if suffix in _EXPORT_SUFFIXES else "model")]
    if scaled:
        data_path = str(Path(arguments.output).with_suffix(DATA_SUFFIXES[suffix]))
        outputs.append((data_path, "scaled data file"))
    check_outputs(outputs, [arguments.model, *(arguments.data or ())])
    som = read_codebook(arguments.model, **{k: v for k, v in grid.items() if v is not None})
    check_exportable(som, suffix, scaled)
    summary: Summary = {}
    # The two outputs are nested, so that an error in writing either leaves both unchanged.
    with (
        open_data(arguments, som) if scaled else nullcontext() as data,
        stage_output(arguments.output) as path,
    ):
        if suffix == ".som":
            som.save(path)
        else:
            write_codebook(som, path, scaled=scaled)
        if data is not None:
            with (
                stage_output(data_path) as temporary,
                temporary.open("w", encoding="utf-8", newline="") as stream,
            ):
                write_scaled_data(som, data, suffix, stream)
            summary = describe_data(data)
    return summary | describe_map(som) | {"outputs": [name for name, _ in outputs]}


COMMANDS: Mapping[str, Callable[[Namespace], Summary]] = frozendict(
    train=run_train,
    map=run_map,
    describe=run_describe,
    report=run_report,
    info=run_info,
    convert=run_convert,
    demo=run_demo,
)
