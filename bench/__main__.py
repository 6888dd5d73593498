"""The benchmark's command line."""

import argparse
import os
import sys
import tempfile
import textwrap
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from bench import formatting, machine
from bench.builds import resolve_build
from bench.results import Comparison, Results
from bench.session import ROOT, Session, WorkerError
from bench.tasks import (
    TABLE_NAMES,
    TASK_NAMES,
    WORKLOAD_NAMES,
    Benchmark,
    paired,
    select_benchmarks,
)

EXAMPLES = """\
examples:
  bench/run                                 the main table
  bench/run predict fashion --no-rivals     one task on one workload, without baselines
  bench/run --against main                  the main table, against the build of a git revision
  bench/run all --json bench/results.json   every table, merged into the file
  bench/run --render bench/results.json     regenerate the tables and the chart"""


def main() -> int:
    parser = _create_parser()
    arguments = parser.parse_args()
    if arguments.render:
        from bench.render import render_results

        merged = Results()
        for path in arguments.render:
            merged.merge(Results.read(path))
        render_results(merged, ROOT)
        return 0

    cores = sorted(os.sched_getaffinity(0))
    thread_count = len(cores) if arguments.threads is None else arguments.threads
    if not 1 <= thread_count <= len(cores):
        parser.error(f"--threads must be from 1 to {len(cores)}, got {thread_count}")
    if arguments.rounds < 1:
        parser.error(f"--rounds must be at least 1, got {arguments.rounds}")
    if arguments.against and arguments.json:
        parser.error("--json stores comparisons with other libraries, so it excludes --against")
    try:
        benchmarks = select_benchmarks(arguments.names)
        if arguments.against:
            paired.check_benchmarks(benchmarks)
            directory = resolve_build(arguments.against)
            benchmarks = paired.pair_benchmarks(benchmarks, directory, arguments.rounds)
            print(paired.describe_builds(directory))
    except ValueError as error:
        parser.error(str(error))
    os.sched_setaffinity(0, cores[:thread_count])  # Every worker process inherits these cores.
    with tempfile.TemporaryDirectory(prefix="somite-bench-") as directory_name:
        session = Session(
            Path(directory_name), thread_count, not arguments.no_rivals, arguments.slow_rivals
        )
        comparisons = _run_benchmarks(session, benchmarks, arguments.json)
    statuses = [each.is_target_met for each in comparisons if each.is_target_met is not None]
    error_count = sum(bool(each.errors) for each in comparisons)
    print(f"\n{sum(statuses)} of {len(statuses)} targets met; {error_count} rows with an error.")
    return int(error_count > 0)


def _run_benchmarks(
    session: Session, benchmarks: list[Benchmark], json_path: Path | None
) -> list[Comparison]:
    run_id = datetime.now(UTC).isoformat(timespec="seconds")
    results = Results({run_id: machine.describe_machine(session.thread_count)})
    stored = Results.read(json_path) if json_path and json_path.exists() else Results()
    print(formatting.format_machine(results.runs[run_id]), end="\n\n")
    print(formatting.format_line(formatting.HEADINGS))
    for benchmark in benchmarks:
        table, task, workload = benchmark.key
        for comparison in _run_benchmark(session, benchmark):
            labeled = replace(comparison, table=table, task=task, workload=workload, run=run_id)
            results.comparisons.append(labeled)
            print(formatting.format_line(formatting.format_fields(labeled)), flush=True)
        if json_path:  # Written after each benchmark, so that an interrupted run loses little.
            stored.merge(results)
            stored.write(json_path)
    return results.comparisons


def _run_benchmark(session: Session, benchmark: Benchmark) -> list[Comparison]:
    start, external_start = time.perf_counter(), machine.get_external_cpu_seconds()
    comparisons: list[Comparison] = []
    try:
        comparisons.extend(benchmark.run(session))
    except WorkerError as error:
        print(error, file=sys.stderr)
        comparisons.append(Comparison(errors=[str(error).splitlines()[-1]]))
    external_seconds = machine.get_external_cpu_seconds() - external_start
    if external_seconds > 0.1 + 0.15 * (time.perf_counter() - start):
        for comparison in comparisons:
            comparison.notes.append("NOISY: other processes used the CPU")
    return comparisons


def _create_parser() -> argparse.ArgumentParser:
    choices = {"tables": [*TABLE_NAMES, "all"], "tasks": TASK_NAMES, "workloads": WORKLOAD_NAMES}
    paragraphs = [
        textwrap.fill(
            f"{kind}: {' '.join(names)}", 90, subsequent_indent="  ", break_on_hyphens=False
        )
        for kind, names in choices.items()
    ]
    parser = argparse.ArgumentParser(
        "bench/run",
        description="Time somite against other libraries or another build, and check its results.",
        epilog="\n".join([*paragraphs, "", EXAMPLES]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="tables, tasks and workloads to run")
    add("--threads", type=int, help="the number of cores for both sides (default: all)")
    add("--json", type=Path, metavar="FILE", help="merge the results into this file")
    add("--render", type=Path, nargs="+", metavar="FILE", help="write tables from these results")
    add("--rounds", type=int, default=3, help="with --against: processes per side (default: 3)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--no-rivals", action="store_true", help="time somite without baselines")
    add("--slow-rivals", action="store_true", help="add MiniSom, XPySom and Somoclu")
    add(
        "--against",
        metavar="BUILD",
        help="compare with another somite: a git revision, or a directory for PYTHONPATH",
    )
    return parser


if __name__ == "__main__":
    sys.exit(main())
