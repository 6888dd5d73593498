"""Formats comparisons as lines for the terminal and as Markdown tables."""

from collections.abc import Iterable, Sequence
from typing import Any

from bench.results import Comparison

HEADINGS = (
    *("task", "workload", "somite", "baseline", "result", "ratio", "target", "met", "MB"),
    *("QE, TE: somite; baseline", "notes"),
)
WIDTHS = 26, 13, 10, 14, 10, 6, 7, 4, 5, 30, 0


def format_fields(row: Comparison) -> list[str]:
    """Return the text for each of HEADINGS."""
    other_baselines = [
        f"{name} {_format_quantity(value, row.unit)}"
        for name, value in row.baseline_results.items()
        if name != row.baseline
    ]
    related_calls = [
        f"{name} {_format_quantity(seconds, 's')}" for name, seconds in row.related_seconds.items()
    ]
    errors = [f"ERROR: {error}" for error in row.errors]
    baseline_result = _format_quantity(row.baseline_results.get(row.baseline), row.unit)
    return [
        ": ".join(filter(None, [row.task, row.case])),
        row.workload,
        _format_quantity(row.somite_result, row.unit),
        row.baseline,
        "~" * row.is_extrapolated + baseline_result,
        "" if row.ratio is None else _format_number(row.ratio),
        "" if row.target is None else f"{'≤' if row.is_cost_ratio else '≥'} {row.target:g}",
        {True: "yes", False: "NO", None: ""}[row.is_target_met],
        "" if row.memory is None else f"{row.memory:.0f}",
        "; ".join(f"{quality[0]:#.4g}, {quality[1]:.3f}" for quality in row.quality),
        "; ".join([*errors, *row.violations, *other_baselines, *related_calls, *row.notes]),
    ]


def format_line(fields: Sequence[str]) -> str:
    return " ".join(text.ljust(width) for text, width in zip(fields, WIDTHS, strict=True)).rstrip()


def format_table(rows: list[Comparison]) -> str:
    """Return a Markdown table without its empty columns."""
    columns = zip(HEADINGS, *map(format_fields, rows), strict=True)
    return _format_markdown(*zip(*(column for column in columns if any(column[1:])), strict=True))


def format_overview(rows: list[Comparison]) -> str:
    """Return a Markdown table of ratios and their targets, with tasks by workloads."""
    cells = {}
    for row in rows:
        if row.ratio and row.target:
            status = "" if row.is_target_met else ", missed"
            cells[row.task, row.workload] = f"{_format_number(row.ratio)} ({row.target:g}{status})"
    tasks, workloads = (list(dict.fromkeys(key[index] for key in cells)) for index in (0, 1))
    body = [[task, *(cells.get((task, name), "") for name in workloads)] for task in tasks]
    return _format_markdown(["", *workloads], *body)


def format_machine(run: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    return f"{run['cpu']}, {run['threads']} threads, {run['simd']}, {run['compiler']}; {versions}"


def format_machines(runs: Iterable[dict[str, Any]]) -> str:
    return "\n".join(f"Measured on {text}." for text in dict.fromkeys(map(format_machine, runs)))


def _format_markdown(headings: Sequence[str], *body: Sequence[str]) -> str:
    lines = [headings, ["---"] * len(headings), *body]
    return "\n".join(f"| {' | '.join(fields)} |" for fields in lines)


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.{1 if value >= 9.995 else 2}f}"


def _format_quantity(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit == "steps/s":
        return f"{_format_number(value / 1000)}k/s"
    if unit == "MB":
        return f"{_format_number(value)} MB"
    factor, symbol = (1, "s") if value >= 1 else (1e-3, "ms") if value >= 1e-3 else (1e-6, "µs")
    return f"{_format_number(value / factor)} {symbol}"
