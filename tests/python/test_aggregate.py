"""aggregate, count_groups and describe_clusters, against pandas and hand-worked cases."""

import datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import somite

STATISTICS = ["mean", "median", "std", "sum", "min", "max", "count"]
CONTAINERS = {
    "array": np.asarray,
    "sparse": sparse.csr_array,
    "chunks": lambda X: somite.Chunks(lambda: np.array_split(X, 4)),
}


@pytest.fixture
def som(X):
    return somite.SOM((8, 9)).fit(X).fit_clusters(X, 4)


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("by", ["unit", "cluster"])
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_aggregate_equals_pandas_on_repeated_rows(
    X, rng, som, statistic, by, container, is_weighted
):
    X[rng.random(X.shape) < 0.1] = X[7] = np.nan
    weights = rng.integers(4, size=len(X)) if is_weighted else None
    repeated = np.repeat(X, weights, axis=0) if is_weighted else X
    groups = som.predict(repeated) if by == "unit" else som.predict_cluster(repeated)
    expected = pd.DataFrame(repeated).groupby(groups)
    expected = expected.std(ddof=0) if statistic == "std" else expected.agg(statistic)
    fill_value = 0 if statistic in ("sum", "count") else np.nan
    expected = expected.reindex(range(72 if by == "unit" else 4), fill_value=fill_value)
    actual = som.aggregate(CONTAINERS[container](X), None, statistic, by, weights)
    assert actual.shape == ((8, 9, 5) if by == "unit" else (4, 5))
    assert_allclose(actual.reshape(-1, 5), expected, atol=1e-10)


def test_aggregate_std_is_exact_far_from_the_origin(X, som):
    values = 1e12 + np.arange(len(X)) % 2
    clusters = som.predict_cluster(X)
    expected = [np.std(values[clusters == cluster] - 1e12) for cluster in range(4)]
    assert_allclose(som.aggregate(X, values, "std", "cluster")[:, 0], expected)


def test_count_groups_equals_crosstab_and_keeps_missing_labels(X, rng, som):
    seasons = pd.Series(rng.choice(["winter", "summer", None], len(X)), name="season")
    counts = som.count_groups(X, seasons, by="cluster")
    expected = pd.crosstab(seasons, som.predict_cluster(X), dropna=False)
    assert_array_equal(counts, expected)
    assert (list(counts.index[:2]), counts.index.name) == (["summer", "winter"], "season")
    by_unit = som.count_groups(CONTAINERS["chunks"](X), seasons.tolist())
    assert_array_equal(by_unit.sum(), som.hits(X).ravel())


@pytest.fixture
def customers():
    return pd.DataFrame(
        {
            "spend": [0.0, 0, 0, 10],
            "age": [20, 30, None, 70],
            "constant": 0.1,
            "plan": ["free", "free", "paid", "paid"],
            "joined": pd.to_datetime(["2020-01-01"] * 3 + ["2024-01-01"]),
        }
    )


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: dd.from_pandas(frame, npartitions=2),
        lambda frame: somite.Chunks(lambda: [frame[:1], frame[1:][frame.columns[::-1]]]),
    ],
)
def test_describe_clusters_matches_a_hand_worked_table(customers, convert):
    som = somite.SOM((1, 2)).fit(customers[["spend"]]).fit_clusters(customers, 2)
    table = som.describe_clusters(convert(customers))
    assert list(table) == [
        "cluster",
        "row_count",
        "column",
        "level",
        "value",
        "overall",
        "effect_size",
    ]
    assert table["cluster"].tolist() == [0] * 6 + [1] * 6
    assert table["row_count"].tolist() == [3] * 6 + [1] * 6
    assert (table["effect_size"].abs().groupby(table["cluster"]).diff().dropna() <= 0).all()
    rows = table[6:].fillna({"level": ""}).set_index(["column", "level"]).iloc[:, -3:]
    assert_allclose(rows.loc["spend", ""], [10, 2.5, 3**0.5])
    assert_allclose(rows.loc["age", ""], [70, 40, 30 / np.std([20, 30, 70])])
    assert_allclose(rows.loc["constant", ""], [0.1, 0.1, 0])
    assert_allclose(rows.loc["plan", "paid"], [1, 0.5, 1])
    assert_allclose(rows.loc["joined", ""], [2024, 2021, 3**0.5], atol=0.01)


def test_describe_clusters_limits_the_levels_of_a_key_column(X):
    frame = pd.DataFrame(X).add_prefix("x")
    som = somite.SOM((5, 5)).fit(frame).fit_clusters(frame, 2)
    table = som.describe_clusters(frame.assign(key=[f"row {i}" for i in range(len(X))]))
    assert len(table) == 2 * (5 + 20)


def test_describe_clusters_numbers_the_columns_of_an_array(X, som):
    table = som.describe_clusters(X).pivot(index="cluster", columns="column", values="value")
    assert_allclose(table, pd.DataFrame(X).groupby(som.predict_cluster(X)).mean())


def test_describe_clusters_is_accurate_for_late_column_far_from_origin_and_extreme_value(X):
    frame = pd.DataFrame(X).add_prefix("x")
    som = somite.SOM((5, 5)).fit(frame).fit_clusters(frame, 2)
    late = np.where(np.arange(len(X)) < 200, np.nan, 1e9 + frame["x0"].fillna(0))
    frame = frame.assign(late=late, extreme=np.r_[1e30, np.arange(len(X) - 1)])
    table = som.describe_clusters(somite.Chunks(lambda: [frame[:150], frame[150:]]))
    table = table.pivot(index="cluster", columns="column")
    means = frame.groupby(som.predict_cluster(frame)).mean().loc[[0, 1]]
    assert_allclose(table["value", "extreme"], means["extreme"])
    expected = (means["late"] - np.nanmean(late)) / np.nanstd(late)
    assert_allclose(table["effect_size", "late"], expected, atol=1e-5)


def test_invalid_arguments_raise_errors_that_name_them(X, som):
    with pytest.raises(ValueError, match="statistic must be one of"):
        som.aggregate(X, statistic="mode")
    with pytest.raises(ValueError, match="by must be"):
        som.count_groups(X, np.zeros(300), by="row")
    with pytest.raises(ValueError, match="groups has 3 rows, but X has 300"):
        som.count_groups(X, [1, 2, 3])
    som.fit(X)
    for call in (lambda: som.describe_clusters(X), lambda: som.aggregate(X, by="cluster")):
        with pytest.raises(somite.NotFittedError, match="fit_clusters"):
            call()


def test_aggregate_rejects_infinity_and_accepts_huge_values(X, som):
    values = np.full(len(X), 1e160)
    assert_array_equal(som.aggregate(X, values, "std", "cluster"), 0)
    values[7] = np.inf
    with pytest.raises(ValueError, match="row 7, column 0 is infinite"):
        som.aggregate(X, values)


def test_describe_clusters_reads_columns_by_their_values(customers):
    som = somite.SOM((1, 2)).fit(customers[["spend"]]).fit_clusters(customers, 2)
    frame = customers[["spend"]].assign(
        price=pd.Series([1.5, 2.5, 3.5, 4.5], dtype=object),
        expiry=[datetime.date(9999, 1, 1)] * 4,
        plan=[None, "free", "free", "paid"],
    )
    chunks = somite.Chunks(lambda: [frame[:1].assign(plan=np.nan), frame[1:]])
    table = som.describe_clusters(chunks).query("cluster == 0").fillna({"level": ""})
    values = table.set_index(["column", "level"])["value"]
    expected = {("spend", ""): 0, ("price", ""): 2.5, ("expiry", ""): 9999}
    assert values.to_dict() == pytest.approx(expected | {("plan", "free"): 1, ("plan", "paid"): 0})
    with pytest.raises(ValueError, match="row 0, column 'price' is infinite"):
        som.describe_clusters(frame.assign(price=np.inf))
    with pytest.raises(ValueError, match="'plan' is text in some chunks"):
        som.describe_clusters(somite.Chunks(lambda: [frame[:1].assign(plan=1), frame[1:]]))
