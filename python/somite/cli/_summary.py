"""Printing progress messages and a command's summary."""

import argparse
import json
import sys
from itertools import chain
from typing import Any, TextIO

from somite._atomic import add_path_to_errors

type Summary = dict[str, Any]

_MAX_LISTED_ITEMS = 20
_MAX_NAME_LENGTH = 40
_TITLES = frozendict(rows="rows read", columns="columns used", notes="note", outputs="wrote")


def escape_control_characters(text: str) -> str:
    """Escape line breaks and terminal codes, which file names and cells may contain."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def log_progress(arguments: argparse.Namespace, message: str) -> None:
    if not arguments.quiet and (arguments.verbose or sys.stderr.isatty()):
        print(escape_control_characters(message), file=sys.stderr, flush=True)


def print_summary(summary: Summary, as_json: bool, stream: TextIO) -> None:
    if as_json:
        text = json.dumps(summary)
    else:
        fields = _format_fields({key: summary[key] for key in summary if key != "profile"})
        text = "\n\n".join(filter(None, [fields, _format_profile(summary.get("profile", []))]))
    encoding = stream.encoding or "utf-8"
    with add_path_to_errors("standard output" if stream is sys.stdout else "standard error"):
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _format_fields(summary: Summary) -> str:
    lines = [
        (_TITLES.get(key, key.replace("_", " ")), _format_value(item, key))
        for key, value in summary.items()
        if value not in (None, [], {})
        for item in (value if key == "notes" else [value])
    ]
    width = max((len(title) for title, _ in lines), default=0)
    return "\n".join(f"{title:{width}}  {escape_control_characters(text)}" for title, text in lines)


def _format_profile(clusters: list[Summary]) -> str:
    """Return a table with a heading for each cluster and a line for each of its columns."""
    if not clusters:
        return ""
    header: tuple[str, ...] = ("column", "in cluster", "overall", "effect size")
    tables = [[_format_profile_cells(entry) for entry in c["columns"]] for c in clusters]
    width = max(len(cells[0]) for cells in chain([header], *tables))
    line_format = f"  {{:{width}}}  {{:>10}}  {{:>10}}  {{:>11}}"
    total_row_count = sum(cluster["row_count"] for cluster in clusters)
    lines = [line_format.format(*header)] if any(tables) else []
    for cluster, table in zip(clusters, tables, strict=True):
        name = "" if cluster["name"] is None else f" ({escape_control_characters(cluster['name'])})"
        count = cluster["row_count"]
        size = f"{count:,} row{'s' * (count != 1)}, {count / total_row_count:.1%}"
        lines.append(f"cluster {cluster['cluster']}{name}: {size}")
        lines += [line_format.format(*cells) for cells in table]
    return "\n".join(lines)


def _format_profile_cells(entry: Summary) -> tuple[str, ...]:
    is_level = entry["level"] is not None
    name = escape_control_characters(entry["column"] + f" = {entry['level']}" * is_level)
    if len(name) > _MAX_NAME_LENGTH:  # Long names often differ only at the end.
        name = f"{name[: _MAX_NAME_LENGTH // 2 - 3]}...{name[-_MAX_NAME_LENGTH // 2 :]}"
    values = (
        format(value, ".1%" if is_level else ",.0f" if 1e3 <= abs(value) < 1e8 else ".4g")
        for value in (entry["value"], entry["overall"])
    )
    return name, *values, f"{entry['effect_size']:+.2f}"


def _format_value(value: Any, key: str = "") -> str:
    if key == "shape":
        return "{}x{}".format(*value)
    if key == "set_aside":
        return _format_value([f"{name} ({reason})" for name, reason in value.items()])
    if isinstance(value, dict):
        return ", ".join(f"{name}={_format_value(item, name)}" for name, item in value.items())
    if isinstance(value, list):
        omitted_count = len(value) - _MAX_LISTED_ITEMS
        suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
        return ", ".join(map(_format_value, value[:_MAX_LISTED_ITEMS])) + suffix
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
