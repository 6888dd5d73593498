"""Which columns are features, and what their cells mean."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from somite.io import read_table

KEY_NAMES = ["customerid", "CUSTID", "IDNumber", "SampleNo", "rownames", "index", "store_code"]
KEY_NAMES += ["Sample code number", "user.id", "acct_num", "ProductKey"]
KEY_NAMES += ["MRN", "Kundennummer", "Auftragsnr", "Kunden-Nr."]
UNIQUE_INTEGERS = [str(1000 + (i * 37) % 101) for i in range(30)]


@pytest.fixture
def read_column(tmp_path):
    """Read a table of the given column and a numeric one."""

    def read(name, cells, **options):
        rows = [f"{cell}\t{(i * 7) % 5}" for i, cell in enumerate(cells)]
        path = tmp_path / "data.tsv"
        path.write_text("\n".join([f"{name}\tsize", *rows]), encoding="utf-8")
        return read_table(path, **options)

    return read


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("town", ["Oslo", "NA", "7", "Bern", "Rome"]),
        ("day", ["2024-01-05", "2024-02-11", "2023-12-30", "2024-03-01"]),
        ("day", ["05.01.2024", "11.02.2024", "30.12.2023", "01.03.2024"]),
        ("day", ["5 Jan", "9 Jan", "11 Jan", "30 Jan"]),
        ("day", ["20240105", "20240211", "20231230", "20240301"]),
        ("order_date", ["45296", "45333", "45290", "45352"]),
        ("timestamp", ["1704412800.5", "1704412860.1", "1704412990.9", "1704413000.2"]),
        ("", ["17", "3", "44", "9"]),
        ("Unnamed: 0", ["17", "3", "44", "9"]),
        ("case", ["101", "102", "103", "104"]),
        ("customer_id", ["17", "3", "44", "9"]),
        ("PassengerId", ["17", "3", "44", "9"]),
        ("ZIP Code", ["01234", "90210", "10001", "00501"]),
        ("class", ["1st", "1st", "1st", "1st"]),
        ("rank", ["1", "=2", "=2", "4", "5"]),
        *((name, ["17", "3", "44", "17"]) for name in KEY_NAMES),
        *((name, UNIQUE_INTEGERS) for name in ("flightid", "Lot No.", "Serial", "case #")),
        *((name, ["0", "1", "1", "0"]) for name in ("Class", "label", "target", "income_class")),
        ("label", ["True", "False", "True", "True"]),
        *((name, ["0", "2", "1"] * 5) for name in ("species", "Diagnosis", "group", "y")),
        ("DOB", ["310170", "120582", "240975", "310170"]),
        ("FY", ["2019", "2021", "2020", "2019"]),
        ("Year", ["70", "82", "75", "70"]),
        ("birth_year", ["1970", "1982", "1975", "1970"]),
    ],
)
def test_text_dates_keys_and_classes_are_verbatim_labels(read_column, name, cells):
    table = read_column(name, cells)
    assert table.columns == ["size"]
    assert [list(column) for column in table.labels.values()] == [cells]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("age", ["17", "30", "44", "59"], [17, 30, 44, 59]),
        *((name, ["17", "3", "44"] * 5, [17, 3, 44] * 5) for name in ("y", "SNR", "price_inr")),
        ("acid", ["17", "3", "44", "9"], [17, 3, 44, 9]),
        ("days_to_date", ["17", "3", "44", "9"], [17, 3, 44, 9]),
        ("revenue_to_date", ["17000.5", "30000", "44000"], [17000.5, 30000, 44000]),
        ("lines_of_code", ["17", "3", "44", "9"], [17, 3, 44, 9]),
        ("visits_per_year", ["17", "3", "44", "9"], [17, 3, 44, 9]),
        ("NO", ["17", "3", "44", "9"], [17, 3, 44, 9]),
        ("amount_paid", UNIQUE_INTEGERS, list(map(int, UNIQUE_INTEGERS))),
        ("index", ["1.5", "3", "4.4", "9"], [1.5, 3, 4.4, 9]),
        ("target", ["1.5", "3", "4.4", "9"], [1.5, 3, 4.4, 9]),
        ("open", ["True", "FALSE", "NA", "true"], [1, 0, np.nan, 1]),
        ("a", ["1e3", "+2", " .5 ", "\N{MINUS SIGN}4"], [1000, 2, 0.5, -4]),
        ("a", ["1,200.5", "12,000", "1'000", "1,23,456"], [1200.5, 12000, 1000, 123456]),
        ("a", ["$1,200", "-$5", "($7.50)", "3-"], [1200, -5, -7.5, -3]),
        ("a", ["$-5", "$ (1,200)", "$0.5", "1e-2"], [-5, -1200, 0.5, 0.01]),
        ("a", ["1 200,5 €", "-3,25 €", "1.000 €", "(4 €)"], [1200.5, -3.25, 1000, -4]),
        ("a", ["45%", "2.5 %", "0.1", "-10%"], [0.45, 0.025, 0.1, -0.1]),
        ("a", ["", "NA", "n/a", "NaN", "null", "#N/A", "?", "-", "4"], [np.nan] * 8 + [4]),
    ],
)
def test_measurements_are_features_in_any_number_format(read_column, name, cells, values):
    table = read_column(name, cells)
    assert table.columns == [name, "size"]
    assert_allclose(table.values[:, 0], values, rtol=1e-15)


@pytest.mark.parametrize(
    ("cells", "line", "text"),
    [
        (["1", "7", "oops", "4"], 4, "oops"),
        (["1", "2", "3", "4", "five", "6"], 6, "five"),
        (["1", "7", "#DIV/0!", "4"], 4, "#DIV/0!"),
        (["1", "-inf", "3", "4"], 3, "-inf"),
        (["1", "1e999", "3", "4"], 3, "1e999"),
        (["2", "lost", "lost", "lost", "9"], 3, "lost"),
        (["2", "<0.5", "<0.1", "<0.2", "9"], 3, "<0.5"),
        (["2", "#DIV/0!", "#VALUE!", "inf"], 3, "#DIV/0!"),
        (["12 kg", "3.5 kg", "8 kg", "1 kg"], 2, "12 kg"),
        (["$1", "$7", "€3", "$4"], 4, "€3"),
        (["1.5", "7.25", "3,5", "4.5"], 4, "3,5"),
    ],
)
def test_text_in_numeric_column_error_names_line_and_column(read_column, cells, line, text):
    with pytest.raises(ValueError, match=f"line {line}, column 'a': '{text}'"):
        read_column("a", cells)
    assert list(read_column("a", cells, labels="a").labels["a"]) == cells


def test_sorted_class_code_without_header_is_label(tmp_path, rng):
    values = np.column_stack([rng.random(30), rng.integers(1, 4, 30), np.repeat([1, 2, 3], 10)])
    np.savetxt(tmp_path / "a.txt", values)
    assert_array_equal(read_table(tmp_path / "a.txt").values, values[:, :2])


@pytest.fixture
def people_path(tmp_path):
    path = tmp_path / "people.csv"
    rows = [f"{i},p{i},{i * i},{9 - i * i},{i % 2},{i % 3}" for i in range(5)]
    path.write_text("\n".join(["n,name,Q 1,Q 2,group,mass [kg]", *rows]))
    return path


@pytest.mark.parametrize(
    ("options", "columns", "labels"),
    [
        ({}, ["Q 1", "Q 2", "group", "mass [kg]"], ["name", "n"]),
        ({"columns": "Q*"}, ["Q 1", "Q 2"], ["n", "name", "group", "mass [kg]"]),
        ({"columns": ["mass [kg]", 0], "ignore": "1-3"}, ["mass [kg]", "n"], ["group"]),
        ({"ignore": "q_1,name", "labels": -2}, ["Q 2", "mass [kg]"], ["group", "n"]),
        (
            {"columns": "2-5", "labels": "4", "ignore": [0, 1]},
            ["Q 1", "Q 2", "mass [kg]"],
            ["group"],
        ),
    ],
)
def test_columns_are_selected_by_name_glob_or_position(people_path, options, columns, labels):
    table = read_table(people_path, **options)
    assert (table.columns, list(table.labels)) == (columns, labels)
    all_features = read_table(people_path, columns="0,2-5")
    assert_array_equal(
        table.values, all_features.values[:, [all_features.columns.index(c) for c in columns]]
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": "weight"}, "no column matches 'weight'; the columns are n, name"),
        ({"ignore": "z*"}, "no column matches"),
        ({"labels": 6}, "positions run from 0 to 5"),
        ({"columns": "name"}, "line 2, column 'name'"),
        ({"ignore": "*"}, "no column is left"),
        ({"separator": "::"}, "one character"),
        ({"encoding": "klingon"}, "unknown encoding"),
    ],
)
def test_invalid_option_raises(people_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(people_path, **options)


def test_y_beside_x_is_a_coordinate(tmp_path):
    (tmp_path / "grid.csv").write_text("x,y\n" + "".join(f"{i // 5},{i % 5}\n" for i in range(25)))
    assert read_table(tmp_path / "grid.csv").columns == ["x", "y"]
