"""Summary rows and missing-value codes, which must not reach a map as data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from somite.io import _raw_table, read_table


@pytest.fixture
def read_rows(tmp_path):
    def read_rows(rows, header="name,a,b,c", **options):
        path = tmp_path / "data.csv"
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in [[header], *rows]))
        return read_table(path, **options)

    return read_rows


@pytest.mark.parametrize("block_cells", [4, 1000])
@pytest.mark.parametrize("statistic", [np.sum, np.mean])
@pytest.mark.parametrize("is_above", [False, True])
def test_nested_subtotals_are_skipped(
    read_rows, rng, monkeypatch, block_cells, statistic, is_above
):
    monkeypatch.setattr(_raw_table, "_BLOCK_CELLS", block_cells)

    def add_summary(rows, label, values):
        return (
            [[label, *values.round(2)], *rows] if is_above else [*rows, [label, *values.round(2)]]
        )

    values = rng.uniform(1, 9, (12, 3)).round(2)
    rows = []
    for index, region in enumerate(np.split(values, 2)):
        region_rows = []
        for group in np.split(region, [1, 4]):
            group_rows = [["shop", *row] for row in group]
            region_rows += add_summary(group_rows, "Subtotal", statistic(group, axis=0))
        rows += add_summary(region_rows, f"Region {index} Total", region.sum(axis=0))
    table = read_rows(add_summary(rows, "Grand Total", values.sum(axis=0)))
    assert_array_equal(table.values, values)
    assert list(table.labels["name"]) == ["shop"] * 12


def test_summary_label_in_key_column_does_not_make_it_a_feature(read_rows, rng):
    values = rng.uniform(1, 9, (8, 3)).round(2)
    rows = [[index, *row] for index, row in enumerate(values)]
    table = read_rows([*rows, ["Average", *values.mean(axis=0).round(1)]])
    assert_array_equal(table.values, values)
    assert table.notes == ["skipped summary rows: line 10"]


def test_total_above_footnote_is_skipped(read_rows):
    table = read_rows([["p", 1, 5, 2], ["q", 3, 1, 2], ["Total", 4, 6, 4], ["Source: us,,,"]])
    assert_array_equal(table.values, [[1, 5, 2], [3, 1, 2], [np.nan] * 3])


@pytest.mark.parametrize("labels", [["Total War"], ["Good", "Average", "Poor"], ["Max", "Ana"]])
def test_categories_named_like_summaries_are_kept(read_rows, rng, labels):
    for _ in range(15):
        values = rng.integers(1, 40, (12, 3)) * (rng.random((12, 3)) < 0.7)
        rows = [[labels[index % len(labels)], *row] for index, row in enumerate(values)]
        assert_array_equal(read_rows(rows).values, values)


@pytest.mark.parametrize("code", ["-999", "-200", "9999", "-99.9", "99", "9.97e+36"])
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npy"])
def test_repeated_code_raises_until_declared(tmp_path, rng, code, suffix):
    values = rng.uniform(1, 9, (20, 2)).astype(np.float32)
    expected = values.copy()
    values[::5, 1], expected[::5, 1] = float(code), np.nan
    path = tmp_path / f"data{suffix}"
    if suffix == ".npy":
        np.save(path, values)
    else:
        getattr(pd.DataFrame(values, columns=["x0", "x1"]), f"to_{suffix[1:]}")(path, index=False)
    with pytest.raises(ValueError, match=r"in column 'x1'.*--missing") as error:
        read_table(path)
    assert f"(--missing) to {code} if" in str(error.value)
    assert_allclose(read_table(path, missing=[code]).values, expected, rtol=1e-6)
    assert_allclose(read_table(path, missing="none").values, values, rtol=1e-6)


@pytest.mark.parametrize(
    "cells",
    [[999, 5, 999, 730, 999], [99, 0, 99, 0, 99], [0, 1013, 0, 1009, 0], [-999, 1, 5, 2, 4]],
)
def test_plausible_or_single_code_is_a_measurement(read_rows, cells):
    assert read_rows([["p", cell] for cell in cells], "name,a").values.ravel().tolist() == cells


@pytest.mark.parametrize(
    ("code", "count"), [(-999.25, 5), (-9.99, 5), (-9.999, 5), (-99.9, 2), (99.9999, 5)]
)
def test_repeated_decimal_code_raises(read_rows, rng, code, count):
    cells = [*rng.uniform(7, 33, 115).round(2), *[code] * count]
    with pytest.raises(ValueError, match=f"repeated value {code} in column 'a'"):
        read_rows([["p", cell] for cell in cells], "name,a")


@pytest.mark.parametrize(
    "cells",
    [
        [0.99, 9.99, 1.99, 9.99, 2.49, 9.99],
        [*[-9.99, 9.99] * 3, 24.5, 5.25],
        [-9.9, 3.5, -9.9, -7.2, -9.9, 12.1],
        [-9.9, 3.5, -9.9, 0.2, 18.4, 12.1],
        [-99.9, 7.5, 33.1, 12.4],
    ],
)
def test_prices_refunds_and_temperatures_are_measurements(read_rows, cells):
    assert read_rows([["p", cell] for cell in cells], "name,a").values.ravel().tolist() == cells


def test_missing_code_matches_by_value(read_rows, tmp_path):
    table = read_rows([["p", "-999"], ["q", "-999.0"], ["r", 3]], "name,a", missing=[-999])
    assert_array_equal(table.values.ravel(), [np.nan, np.nan, 3])
    (tmp_path / "a.svm").write_text("1 1:-999 2:3\n")
    assert_array_equal(read_table(tmp_path / "a.svm", missing=[-999]).values, [[np.nan, 3]])
