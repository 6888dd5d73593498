"""The summary fields that several commands share."""

from typing import Any

import numpy as np

from somite import SOM, Chunks
from somite._data import get_schema, is_frame
from somite._extras import require
from somite.cli._summary import Summary
from somite.io._dataset import Dataset

# Measuring all rows of a large file would take about as long as training on them.
_MAX_MEASURED_ROWS = 10_000
# A smaller effect size is printed as 0.00.
_MIN_EFFECT_SIZE = 0.005


def describe_data(data: Dataset) -> Summary:
    return {
        **({"files": len(data.file_row_counts)} if data.file_row_counts else {}),
        "rows": data.row_count,
        "columns": data.columns,
        **({"categorical": data.categorical_columns} if data.categorical_columns else {}),
        "set_aside": data.excluded_columns,
        **data.preprocessing,
        "notes": data.notes,
    }


def describe_map(som: SOM) -> Summary:
    model = som._model
    return {
        "shape": list(som.shape_),
        "grid": model.grid.kind,
        "toroidal": model.grid.toroidal,
        "metric": model.metric,
        "scale": model.parameters()["scale"]
        or ("given" if get_schema(model).is_scaled(model.scale) else "none"),
    }


def get_assigned_names(som: SOM) -> list[str] | None:
    """Return the stored clusters' names, unless they are the defaults, which repeat the indices."""
    names = som._model.cluster_names or []
    return None if names == [str(index) for index in range(len(names))] else names


def describe_stored_results(som: SOM) -> Summary:
    return {
        "clusters": len(som._model.cluster_names or ()) or None,
        "cluster_names": get_assigned_names(som),
        "outlier_threshold": "per unit"
        if som._model.unit_outlier_thresholds
        else som._model.outlier_threshold,
    }


def summarize_profile(
    profile: Any, names: list[str] | None, max_column_count: int = 5
) -> list[Summary]:
    """Return each cluster's size and most distinctive columns, from `describe_clusters`."""
    clusters = []
    for cluster, rows in profile.groupby("cluster"):
        # One level of a label is listed: the most over-represented one.
        is_listed = (rows["effect_size"] >= _MIN_EFFECT_SIZE) | (
            rows["level"].isna() & (rows["effect_size"] <= -_MIN_EFFECT_SIZE)
        )
        listed = rows[is_listed].drop_duplicates("column").head(max_column_count)
        listed = listed[["column", "level", "value", "overall", "effect_size"]].astype(object)
        clusters.append(
            {
                "cluster": int(cluster),
                "name": None if names is None else names[cluster],
                "row_count": int(rows["row_count"].iloc[0]),
                "columns": listed.where(listed.notna(), None).to_dict("records"),
            }
        )
    return clusters


def describe_quality(som: SOM, X: Any, row_count: int) -> Summary:
    if row_count > _MAX_MEASURED_ROWS:
        indices = np.random.default_rng(0).choice(row_count, _MAX_MEASURED_ROWS, replace=False)
        X = _take_rows(X, np.sort(indices))
    return {
        "quantization_error": som.quantization_error(X),
        "topographic_error": som.topographic_error(X) if som._model.grid.units > 1 else None,
        "rows_measured": min(row_count, _MAX_MEASURED_ROWS),
    }


def _take_rows(X: Any, indices: np.ndarray[Any, Any]) -> Any:
    if not isinstance(X, Chunks):
        return X.take(indices) if is_frame(X) else X[indices]
    parts, start = [], 0
    for chunk in X:
        is_in_chunk = (indices >= start) & (indices < start + len(chunk))
        parts.append(_take_rows(chunk, indices[is_in_chunk] - start))
        start += len(chunk)
    return require("pyarrow").concat_tables(parts) if is_frame(parts[0]) else np.concatenate(parts)
