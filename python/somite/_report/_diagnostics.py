"""Checks of a map's quality, each with a recommendation.

The thresholds between grades are heuristics, listed in docs/report.md.
"""

from typing import Literal, NamedTuple

import numpy as np

from .._analysis import ANGULAR_METRICS, QUADRATIC_METRICS, Cut
from .._presentation._columns import get_display_names, infer_image_shape
from .._presentation._levels import get_numeric_columns
from ._statistics import ReportStatistics

type Grade = Literal["good", "fair", "poor"]


class Diagnostic(NamedTuple):
    """The result of one check."""

    title: str
    grade: Grade
    message: str
    recommendation: str = ""


def run_diagnostics(statistics: ReportStatistics) -> list[Diagnostic]:
    """Run every check. The checks of scale and of new rows are omitted when they pass."""
    checks = (_check_order, _check_fit, _check_unit_usage, _check_scale, _check_new_rows)
    return [diagnostic for check in checks if (diagnostic := check(statistics))]


def summarize_diagnostics(diagnostics: list[Diagnostic]) -> dict[str, str]:
    """Return the worst grade, and a message that names the checks that have it."""
    for grade, prefix in (("poor", "This map needs improvement"), ("fair", "This map is usable")):
        if titles := [item.title.lower() for item in diagnostics if item.grade == grade]:
            return {"grade": grade, "message": f"{prefix}: check {', '.join(titles)}"}
    return {"grade": "good", "message": "This map is good"}


def describe_separation(cut: Cut) -> str:
    """Describe whether a cut's clusters are separate groups in the data."""
    if cut.size == 1:
        return "There is one cluster, because all non-empty units are equal."
    message = {
        "good": "These clusters are well separated",
        "fair": "These clusters differ, but they touch or overlap",
        "poor": "These clusters overlap widely: they are regions of the map, not separate groups",
    }[_get_grade(1 - cut.silhouette, 0.5, 0.8)]
    return f"{message} (silhouette about {cut.silhouette:.2f})."


def describe_outliers(statistics: ReportStatistics) -> str:
    """Describe the rows that the page lists as outliers."""
    if (threshold := statistics.model.outlier_threshold) is None:
        return "These rows are farthest from their units. They are rare cases or data errors."
    count, listed_count = int(statistics.outlier_counts.sum()), len(statistics.examples.outliers)
    limit = f"the stored threshold of {_format_number(threshold)}"
    if statistics.model.unit_outlier_thresholds:
        limit = "its stored threshold"
    message = (
        f"Rows farther from their unit than {limit}: "
        f"{count:,} of {statistics.mapped_row_count:,} ({count / statistics.mapped_row_count:.1%})."
    )
    return message + (f" The farthest {listed_count:,} are listed." if listed_count < count else "")


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"


def _get_grade(value: float, max_good: float, max_fair: float) -> Grade:
    return "good" if value <= max_good else "fair" if value <= max_fair else "poor"


def _check_order(statistics: ReportStatistics) -> Diagnostic:
    model, error = statistics.model, statistics.topographic_error
    grade = _get_grade(error, 0.15, 0.3)
    message = {
        "good": "Similar rows are close together on the map.",
        "fair": "Most similar rows are close together, but the map has some folds.",
        "poor": "The map is folded or twisted, so similar rows can be far apart on it.",
    }[grade]
    message += (
        f" For {1 - error:.0%} of the rows, the two nearest units are adjacent "
        f"(topographic error {error:.3f})."
    )
    if grade == "good":
        return Diagnostic("Order", grade, message)
    if "transform" in model.read_options and model.final_sigma < 0.25:
        advice = (
            "The small final radius keeps rare populations, at the cost of order. Use the tree."
        )
        return Diagnostic("Order", "fair", message, advice)
    end = max(1.5 * model.final_sigma, 1)
    start = max(max(model.grid.shape) / 3, end)
    recommendation = (
        f"Train with a larger radius, such as sigma=({start:.3g}, {end:.2g}), and more epochs."
    )
    init = model.parameters()["init"]
    if isinstance(init, str) and init != "pca":
        recommendation += ' Use init="pca".'
    return Diagnostic("Order", grade, message, recommendation)


def _check_fit(statistics: ReportStatistics) -> Diagnostic:
    ratio = statistics.relative_error
    grade = _get_grade(
        ratio**0.5 if statistics.model.metric in QUADRATIC_METRICS else ratio, 0.7, 0.9
    )
    message = {
        "good": "The units approximate the rows well.",
        "fair": "The units approximate the rows only roughly.",
        "poor": "The units approximate the rows poorly.",
    }[grade]
    message += (
        f" The mean distance from a row to its unit is "
        f"{_format_number(statistics.quantization_error)} (quantization error), "
        f"about {ratio:.0%} of the error of the best single unit."
    )
    recommendation = (
        "Try a larger shape, or a smaller final sigma. If that does not help, the data has more "
        "dimensions than a map can represent: drop noisy columns, or apply PCA first."
    )
    return Diagnostic("Fit", grade, message, "" if grade == "good" else recommendation)


def _check_unit_usage(statistics: ReportStatistics) -> Diagnostic:
    title, hits, row_count = "Use of units", statistics.hits, statistics.mapped_row_count
    used_count, max_fraction = np.count_nonzero(hits), hits.max() / row_count
    counts = f"{used_count:,} of the {len(hits):,} units have rows, at most {hits.max():,} each."
    grade = _get_grade(max_fraction, 0.25, 0.5) if min(len(hits), row_count) >= 25 else "good"
    if grade != "good":
        recommendation = (
            "Check for duplicate rows and for outliers: a few extreme values can force all other "
            "rows into a few units. Take the logarithm of heavy-tailed columns."
        )
        message = f"One unit has {max_fraction:.0%} of all rows. {counts}"
        return Diagnostic(title, grade, message, recommendation)
    grade = _get_grade(1 - used_count / len(hits), 0.5, 0.9)
    if grade == "good":
        return Diagnostic(title, grade, f"The rows are distributed across the map. {counts}")
    recommendation = "Try a smaller shape, or a smaller final sigma, and train on similar rows."
    if row_count < len(hits):
        grade, side = "fair", max(round((5 * row_count**0.5) ** 0.5), 2)
        recommendation = (
            "There are more units than rows, which is suitable if each row needs its own unit. "
            f"To group the rows, try shape=({side}, {side})."
        )
    return Diagnostic(title, grade, f"Most units are empty. {counts}", recommendation)


def _check_scale(statistics: ReportStatistics) -> Diagnostic | None:
    model = statistics.model
    is_numeric = np.isin(np.arange(model.columns), get_numeric_columns(model))
    spread = np.where(is_numeric, statistics.spread, 0)
    # Pixels and word counts have a common unit of measure, and an explicit scale is intentional.
    if statistics.is_sparse or np.any(model.scale[is_numeric] != 1) or infer_image_shape(model):
        return None
    if model.metric in ("tanimoto", "dtw", "callable", "layered"):  # They define their own scale.
        return None
    nonzero_spreads = np.sort(spread[spread > 0])
    if len(nonzero_spreads) < 2:
        return None
    ratio = nonzero_spreads[-1] / nonzero_spreads[(len(nonzero_spreads) - 1) // 2]
    if (grade := _get_grade(ratio, 5, 30)) == "good":
        return None
    message = (
        f"The standard deviation of “{get_display_names(model)[spread.argmax()]}” is "
        f"{ratio:,.0f} times that of the median column, so it dominates the distances."
    )
    # `scale` does not center, so under an angular metric it amplifies columns with large means.
    is_angular = model.metric in ANGULAR_METRICS
    action = "standardize them before training" if is_angular else 'use scale="standard"'
    recommendation = f"Unless the columns have the same unit of measure, {action}."
    return Diagnostic("Scale", grade, message, recommendation)


def _check_new_rows(statistics: ReportStatistics) -> Diagnostic | None:
    errors = statistics.model.history[:, 0]
    if not len(errors) or not errors[-1] > 0:
        return None
    ratio = statistics.quantization_error / errors[-1]
    if (grade := _get_grade(ratio, 1.5, 3)) == "good":
        return None
    message = f"These rows are {ratio:,.1f} times as far from the map as the training rows."
    recommendation = "Check their units of measure. If the data has changed, retrain the map."
    return Diagnostic("New rows", grade, message, recommendation)
