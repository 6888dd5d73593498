"""Benchmark results, and the JSON file that accumulates them across runs."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from bench.cache import write_atomically


@dataclass
class Comparison:
    """One row of a table. Both of its sides are measured in the same run."""

    somite_result: float | None = None
    baseline: str = ""  # The best of `baseline_results`: a library, or another somite call.
    baseline_results: dict[str, float] = field(default_factory=dict)
    unit: Literal["s", "steps/s", "MB"] = "s"
    is_extrapolated: bool = False  # The baseline's time is extrapolated from a smaller job.
    ratio: float | None = None  # The speedup, or with `is_cost_ratio` its reciprocal.
    target: float | None = None
    is_cost_ratio: bool = False
    memory: float | None = None
    memory_limit: float | None = None
    # (quantization error, topographic error) of somite, then of the baseline.
    quality: list[tuple[float, float]] = field(default_factory=list)
    related_seconds: dict[str, float] = field(default_factory=dict)  # Times of related calls.
    notes: list[str] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)  # Conditions of the target that fail.
    errors: list[str] = field(default_factory=list)  # Wrong results and crashes.
    table: str = ""
    task: str = ""
    workload: str = ""
    case: str = ""
    run: str = ""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.table, self.task, self.workload

    @property
    def is_target_met(self) -> bool | None:
        """None if there is no ratio or no target."""
        if self.errors or self.violations:
            return False
        if self.ratio is None or self.target is None:
            return None
        return self.ratio <= self.target if self.is_cost_ratio else self.ratio >= self.target


@dataclass
class Results:
    runs: dict[str, dict[str, Any]] = field(default_factory=dict)  # The machine of each run.
    comparisons: list[Comparison] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Results:
        stored = json.loads(path.read_text())
        return cls(stored["runs"], [Comparison(**fields) for fields in stored["comparisons"]])

    def merge(self, newer: Results) -> None:
        """Add `newer`, replacing all comparisons of each benchmark that it contains."""
        newer_keys = {each.key for each in newer.comparisons}
        retained = [each for each in self.comparisons if each.key not in newer_keys]
        self.comparisons = retained + newer.comparisons
        run_ids = {each.run for each in self.comparisons}
        self.runs = {name: run for name, run in (self.runs | newer.runs).items() if name in run_ids}

    def write(self, path: Path) -> None:
        """Write one comparison per line, without default values, so that diffs are readable."""
        defaults = asdict(Comparison())
        lines = ",\n".join(
            json.dumps({name: value for name, value in fields.items() if value != defaults[name]})
            for fields in map(asdict, self.comparisons)
        )
        text = f'{{"runs": {json.dumps(self.runs)},\n"comparisons": [\n{lines}\n]}}\n'
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(text)
