"""Writes results between the markers of the Markdown pages, and draws the chart."""

import re
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from bench import formatting
from bench.results import Comparison, Results
from bench.tasks import BENCHMARKS, TABLE_NAMES

PAGES = "docs/benchmarks.md", "bench/results.md"
CHART = "docs/images/benchmarks.png"
MARKED_BLOCK = re.compile(r"<!-- bench: ([\w -]+) -->.*?<!-- end -->", re.DOTALL)
PANEL_TITLES = {
    "predict": "Mapping all rows\nvs best dense search",
    "epochs": "10 full epochs\nvs fastersom",
    "fit": "Default fit\nvs fastersom",
    "online": "Online steps\nvs best online library",
    "one-row": "Mapping one row\nvs NumPy",
}
COLORS = {"main": "#0072B2", "held-out": "#009E73"}


def render_results(results: Results, root: Path) -> None:
    order = {benchmark.key: index for index, benchmark in enumerate(BENCHMARKS)}
    comparisons = sorted(results.comparisons, key=lambda each: order[each.key])
    blocks = {}
    for table in TABLE_NAMES:
        if rows := [each for each in comparisons if each.table == table]:
            machines = formatting.format_machines(results.runs[row.run] for row in rows)
            blocks[table] = f"{formatting.format_table(rows)}\n\n{machines}"
            blocks[f"{table} overview"] = f"{formatting.format_overview(rows)}\n\n{machines}"
    if rows := [
        each for each in comparisons if each.table in COLORS and each.ratio and each.target
    ]:
        _draw_chart(rows).savefig(root / CHART, dpi=130)

    def fill_block(match: re.Match[str]) -> str:
        content = blocks.get(match[1], "Not measured.")
        return f"<!-- bench: {match[1]} -->\n\n{content}\n\n<!-- end -->"

    for page in map(root.joinpath, PAGES):
        page.write_text(MARKED_BLOCK.sub(fill_block, page.read_text()))


def _draw_chart(rows: list[Comparison]) -> Figure:
    names = list(dict.fromkeys(row.workload for row in rows))
    ratios = [row.ratio or 1 for row in rows]
    figure = Figure(figsize=(12, 1.5 + 0.28 * len(names)), layout="constrained")
    panels = figure.subplots(1, len(PANEL_TITLES), sharex=True, sharey=True)
    for axes, (task, title) in zip(panels, PANEL_TITLES.items(), strict=True):
        for row, ratio in zip(rows, ratios, strict=True):
            if row.task != task:
                continue
            index = names.index(row.workload)
            axes.barh(index, ratio - 1, 0.7, left=1, color=COLORS[row.table])
            label = f" {ratio:.{int(ratio < 10)}f}{'*' * bool(row.errors or row.violations)}"
            axes.text(max(ratio, 1), index, label, va="center", size=9)
        axes.set_xscale("log")
        axes.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlim(min(*ratios, 1) / 1.1, max(ratios) * 3)
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.set_title(title, size=10, loc="left")
        axes.axvline(1, color="0.2", linewidth=0.8)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(left=False)
    caption = "Speedup (log scale). Blue: reference workloads. Green: held-out data."
    if any(row.errors or row.violations for row in rows):
        caption += " *: see the note in the full table."
    figure.supxlabel(caption, size=10)
    return figure
