"""Reading a file for a trained map: its columns, its stored options, and every row."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from somite.cli import main
from somite.io import read_table
from somite.io._options import ModelColumns, OptionError, ReadOptions
from somite.io._table import open_dataset


@pytest.fixture
def read(tmp_path):
    """Return the values of a file, and the columns of a map trained on it."""

    def read(content, model=None, **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_dataset(path, ReadOptions(**options), model, keeps_all_rows=True) as data:
            names = data.columns if data.has_names else None
            return data.read_values(), ModelColumns(len(data.columns), names, data.read_options)

    return read


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,b\n-999,2\n7,n.d.\n", {"missing": ["-999", "n.d."]}, [[np.nan, 2], [7, np.nan]]),
        ("a,b\n1.234,2\n2.500,1\n", {"decimal": ","}, [[1234, 2], [2500, 1]]),
        ("2019,2020\n5,1\n3,8\n", {"header": 0}, [[2019, 2020], [5, 1], [3, 8]]),
        ("a!b\n1!2\n5!3\n", {"separator": "!"}, [[1, 2], [5, 3]]),
        ("цщ,b\n1,2\n5,3\n".encode("cp1251"), {"encoding": "cp1251"}, [[1, 2], [5, 3]]),
    ],
)
def test_stored_options_reproduce_training_values(read, content, options, expected):
    values, model = read(content, **options)
    assert_array_equal(values, expected)
    assert_array_equal(read(content, model)[0], expected)


def test_stored_syntax_does_not_prevent_reading_another_dialect(read):
    options = {"separator": ";", "decimal": ",", "header": 2, "encoding": "cp1251"}
    _, model = read("Title\n цщ;b\n1,5;2\n".encode("cp1251"), missing=["-1"], **options)
    values, _ = read("b, цщ\n-1,2.5\n-7,0.5\n", model, missing=["-7"])
    assert_array_equal(values, [[2.5, np.nan], [0.5, np.nan]])


def test_stored_sheet_is_read_if_workbook_has_it(read):
    def create_workbook(**sheets):
        with pd.ExcelWriter(stream := io.BytesIO()) as writer:
            for name, cells in sheets.items():
                pd.DataFrame({"a": cells}).to_excel(writer, sheet_name=name)
        return stream.getvalue()

    workbook = create_workbook(old=[1, 5], new=[7, 2])
    _, model = read(workbook, sheet="new")
    assert read(workbook, model)[0].tolist() == [[7], [2]]
    assert read(create_workbook(other=[3, 9]), model)[0].tolist() == [[3], [9]]
    with pytest.raises(ValueError, match="'oops' is not a finite number"):
        read(create_workbook(old=[1, 5], new=[7, "oops", 2]), model)


@pytest.mark.parametrize("names", [["a", "year", "class"], None])
def test_columns_of_map_are_features_despite_rules(read, names):
    values, _ = read("a,year,class\n1.5,2020,1\n2.5,2021,0\n", ModelColumns(3, names))
    assert_array_equal(values, [[1.5, 2020, 1], [2.5, 2021, 0]])


@pytest.mark.parametrize(
    ("text", "first_column"),
    [
        ("a,b\n,\n1,2\n\n  \n,\n5,3\n,\n", [np.nan, 1, np.nan, 5, np.nan]),
        ("a\tb\n1\t2\n\t\n\n5\t3\n", [1, np.nan, 5]),
        (",\n1,2\n5,3\n", [np.nan, 1, 5]),
        ('a\n1\n""\n\n5\n', [1, np.nan, 5]),
        ("Title;\n;\na;b\n1;2\n", [1]),
    ],
)
def test_rows_of_empty_cells_are_kept_and_blank_lines_are_not(read, text, first_column):
    assert_array_equal(read(text)[0][:, 0], first_column)


@pytest.mark.parametrize("has_stored_options", [True, False])
def test_libsvm_index_base_mismatch_raises(read, has_stored_options):
    zero_based, one_based = "0:1 2:5\n1:3\n", "1:1 3:5\n2:3\n"
    for training, other, columns in (zero_based, one_based, "1-3"), (one_based, zero_based, "0-2"):
        expected, model = read(training)
        model = model if has_stored_options else ModelColumns(model.count, model.names)
        with pytest.raises(ValueError, match=f"different bases.*--columns.*{columns}"):
            read(other, model)
        assert_array_equal(read(other, model, columns=columns)[0], expected)


def test_libsvm_ignored_index_zero_is_not_a_base_mismatch(read):
    expected, model = read("0:1 2:5\n1:3\n", ignore="x0")
    assert_array_equal(read("0:1 1:3\n", model)[0], expected[1:])


def test_map_output_reads_as_its_input(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    values = rng.uniform(1, 9, (20, 2)).round(3)
    pd.DataFrame(values, columns=["-log10p", "distance"]).assign(note="=a").to_csv("0.csv")
    assert main(["train", "0.csv", "-qo", "m.som"]) == 0
    assert main(["map", "m.som", "0.csv", "-qo", "1.csv", "--clusters", "2"]) == 0
    assert main(["map", "m.som", "1.csv", "-qo", "2.tsv"]) == 0
    table = read_table("2.tsv")
    assert table.columns == ["-log10p", "distance"]
    assert_array_equal(table.values, values)
    assert set(table.labels["note"]) == {"=a"}


def test_map_output_of_libsvm_file_reads_as_its_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.svm").write_text("-1 1:2 3:4\n1,2 2:0.5\n")
    assert main(["train", "a.svm", "-qo", "m.som"]) == 0
    assert main(["map", "m.som", "a.svm", "-qo", "a.csv"]) == 0
    table = read_table("a.csv")
    assert_array_equal(table.values, [[2, 0, 4], [0, 0.5, 0]])
    assert list(table.labels["label"]) == ["-1", "1,2"]


def test_option_error_formats_option_names_and_survives_pickling(read):
    with pytest.raises(OptionError) as raised:
        read("a;b\n1,234;5\n")
    error = pickle.loads(pickle.dumps(raised.value))
    assert str(error).endswith("separator; set decimal (--decimal) to '.' or ','")
    assert error.format_message("--{}").endswith("separator; set --decimal to '.' or ','")
