"""Parquet, xlsx, .npy, libsvm, ARFF, Orange, SOM_PAK and ESOM data."""

import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

from somite.io import read_codebook, read_table


def write_text(path, text):
    path.write_text(text)
    return path


def get_labels(table):
    return {name: list(cells) for name, cells in table.labels.items()}


@pytest.mark.parametrize("file_format", ["csv", "parquet", "excel"])
def test_frame_reads_equally_from_each_format(tmp_path, file_format):
    frame = pd.DataFrame(
        {
            "name": pd.Categorical(["p", "q", "p", "r"]),
            "day": [datetime.date(2024, 1, day) for day in (5, 9, 2, 30)],
            "a": [0.125, np.nan, -1e-9, 1.234],
            "b": pd.array([3, 1, None, 8], "Int64"),
            "open": [True, False, False, True],
        },
        index=[7, 3, 9, 1],
    )
    path = tmp_path / ("data.xlsx" if file_format == "excel" else "no extension")
    getattr(frame, f"to_{file_format}")(path)
    table = read_table(path)
    assert table.columns == ["a", "b", "open"]
    expected = [[0.125, 3, 1], [np.nan, 1, 0], [-1e-9, np.nan, 0], [1.234, 8, 1]]
    assert_array_equal(table.values, expected)
    assert sorted(get_labels(table).values()) == [
        ["2024-01-05", "2024-01-09", "2024-01-02", "2024-01-30"],
        ["7", "3", "9", "1"],
        ["p", "q", "p", "r"],
    ]


def test_parquet_decimals_are_features_and_ragged_lists_are_labels(
    tmp_path,
):
    prices = [decimal.Decimal(text) for text in ("1.10", "2.25", "0.30")]
    durations = [datetime.timedelta(seconds=seconds) for seconds in (5, 90, 1)]
    table = pa.table({"price": prices, "tags": [[1], None, [2, 3]], "wait": durations})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=2)
    table = read_table(tmp_path / "a.parquet")
    assert_array_equal(table.values, [[1.1], [2.25], [0.3]])
    assert get_labels(table) == {"tags": ["[1]", "", "[2, 3]"], "wait": list(map(str, durations))}


def test_parquet_float64_column_with_leading_nulls_keeps_precision(tmp_path):
    table = pa.table({"a": np.float32([0.5, 1.5, 0.25]), "b": [None, None, 0.1]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=2)
    assert float(read_table(tmp_path / "a.parquet").values[2, 1]) == 0.1


def test_xlsx_cover_sheet_title_and_margin_are_skipped(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Figures for", 2024])
    sheet = book.create_sheet("data")
    for row in (["Sales"], [], ["shop", "a", "b"], ["p", 1.5, "2"], [], ["q", 3], ["r", 5, 4]):
        sheet.append([None, *row])
    other = book.create_sheet("broken")
    for row in (["a"], [1], ["#DIV/0!"], [2]):
        other.append(row)
    book.save(tmp_path / "a.xlsx")

    table = read_table(tmp_path / "a.xlsx")
    assert_array_equal(table.values, [[1.5, 2], [3, np.nan], [5, 4]])
    assert get_labels(table) == {"shop": ["p", "q", "r"]}
    with pytest.raises(ValueError, match="line 3, column 'a': '#DIV/0!'"):
        read_table(tmp_path / "a.xlsx", sheet="broken")
    with pytest.raises(ValueError, match="no sheet 'x', only Sheet, data, broken"):
        read_table(tmp_path / "a.xlsx", sheet="x")


def test_xlsx_text_cells_determine_decimal_separator(tmp_path):
    pd.DataFrame({"a": ["1.234,5", "2,25"], "b": [7, 1]}).to_excel(tmp_path / "a.xlsx")
    assert_array_equal(read_table(tmp_path / "a.xlsx").values, [[1234.5, 7], [2.25, 1]])
    pd.DataFrame({"a": ["1,234", "2,250"], "b": [7, 1]}).to_excel(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="--decimal"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize("dtype", ["u1", ">f4", "f8", "f2"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_image_stack_has_one_column_per_pixel(tmp_path, dtype, order):
    images = np.arange(24).reshape(4, 2, 3).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", images)
    table = read_table(tmp_path / "a.npy", ignore=0, labels=5)
    assert_array_equal(table.values, np.arange(24).reshape(4, 6)[:, 1:5])
    assert [float(cell) for cell in table.labels["x5"]] == [5, 11, 17, 23]


@pytest.mark.parametrize(
    "array", [np.array([["a"]]), np.array([{}]), np.zeros((0, 3)), np.array([[1, np.inf]])]
)
def test_npy_without_finite_numbers_raises(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=r"a\.npy: .*(numbers|infinite)"):
        read_table(tmp_path / "a.npy")


def test_libsvm_absent_pairs_are_zeros(tmp_path):
    table = read_table(write_text(tmp_path / "a.txt", "+1 1:0.5 3:2 # first\n-1\n\n+1 qid:4 2:7\n"))
    assert table.columns == ["x1", "x2", "x3"]
    assert_array_equal(table.values, [[0.5, 0, 2], [0, 0, 0], [0, 7, 0]])
    assert get_labels(table) == {"label": ["+1", "-1", "+1"]}
    unlabeled = read_table(write_text(tmp_path / "b.txt", "0:0.5 1:1\n1:2\n"))
    assert_array_equal(unlabeled.values, [[0.5, 1], [0, 2]])


def test_som_pak_names_missing_values_labels_and_qualifiers_are_read(tmp_path):
    text = "# notes\n2\n#n a b\n 1 x red fox weight=3\n# more\n2 NaN\n3 4.5 7 fixed=2,5\n4 1"
    table = read_table(write_text(tmp_path / "a.txt", text))
    assert table.columns == ["a", "b"]
    assert_array_equal(table.values, [[1, np.nan], [2, np.nan], [3, 4.5], [4, 1]])
    assert get_labels(table) == {
        "label": ["red fox", "", "7", ""],
        "weight": ["3", "", "", ""],
        "fixed": ["", "", "2,5", ""],
    }


@pytest.mark.parametrize("count", [4, 5])
def test_lrn_column_types_select_features(tmp_path, count):
    header = f"# note\n%2\n% {count}\n%\t9 1 0 1 3\n% Key\ta b\tskip\tc\tkind\n"
    table = read_table(write_text(tmp_path / "a.lrn", header + "8\t1\t2\t3\t1\n5\t4 5 NaN 2 \n"))
    assert table.columns == ["a b", "c"]
    assert_array_equal(table.values, [[1, 3], [4, np.nan]])
    assert get_labels(table) == {"Key": ["8", "5"], "skip": ["2", "5"], "kind": ["1", "2"]}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.dat", "3\n1 2 3\n4 5\n", "line 3 has 2 values"),
        ("a.dat", "2\n1 2\n4 y\n", "line 3, column 1: 'y'"),
        ("a.dat", "999999999999\n1 2 3\n", "declares 999,999,999,999"),
        (
            "a.lrn",
            "%999999999999\n%2\n%9 1\n%k a\n1 2\n",
            "999,999,999,999 rows, but the file has 1",
        ),
        ("a.lrn", "%1\n%999999999999\n%9 1\n%k a\n1 2\n", "999,999,999,999 columns"),
        ("a.umx", "%2 2\n1 2\n3 4\n", "only .lrn contains data"),
        ("a.svm", "1 1:2\n1 2000000000:1\n", "exceeds the limit"),
        ("a.svm", "1 1:2\n\n1 3:1 2:1\n", "line 3"),
        ("a.svm", "1 1:2\n1 1:inf\n", "line 2 contains an infinite"),
    ],
)
def test_file_that_violates_its_format_raises(tmp_path, name, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(write_text(tmp_path / name, text))


@pytest.mark.parametrize("read", [read_table, read_codebook])
@pytest.mark.parametrize("rows", [10**12, 10**18, 10**30])
def test_npy_header_with_oversized_shape_raises(tmp_path, read, rows):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (rows, 100, 3)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match="as a complete"):
        read(tmp_path / "a.npy")


def test_parquet_types_and_pandas_metadata_exclude_columns(tmp_path):
    frame = pd.DataFrame(
        {"a": [0.5, 2, 1], "site": ["007", "012", "009"], "grade": pd.Categorical([3, 1, 3])},
        index=pd.Index([90, 14, 52], name="owner"),
    )
    frame.to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert table.columns == ["a"]
    assert get_labels(table) == {
        "site": ["007", "012", "009"],
        "grade": ["3", "1", "3"],
        "owner": ["90", "14", "52"],
    }
    assert read_table(tmp_path / "a.parquet", columns="site").values.tolist() == [[7], [12], [9]]


@pytest.mark.parametrize("list_type", [pa.list_(pa.float32()), pa.list_(pa.float32(), 2)])
def test_parquet_lists_and_structs_expand_to_one_feature_per_element(tmp_path, list_type):
    vectors = pa.array([[1, 2], None, [5, None], [7, 0.5]], list_type)
    points = [{"x": 1.5}, {"x": 2.5}, None, {"x": 0.5}]
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pa.table({"v": vectors, "p": points}), path, row_group_size=3)
    table = read_table(path)
    assert table.columns == ["v_0", "v_1", "p.x"]
    expected = [[1, 2, 1.5], [np.nan, np.nan, 2.5], [5, np.nan, np.nan], [7, 0.5, 0.5]]
    assert_array_equal(table.values, expected)
    assert read_table(path, columns="v").columns == ["v_0", "v_1"]


def test_parquet_directory_is_read_in_numeric_order_and_by_column_name(tmp_path):
    for index in range(12):
        frame = pd.DataFrame({"a": [index + 0.5], "b": [index * index]})
        frame[["b", "a"] if index % 2 else ["a", "b"]].to_parquet(tmp_path / f"part.{index}.pq")
    (tmp_path / "_SUCCESS").touch()
    assert_array_equal(read_table(tmp_path).values, [[i + 0.5, i * i] for i in range(12)])
    frame[["a"]].to_parquet(tmp_path / "part.12.pq")
    with pytest.raises(ValueError, match=r"part\.12\.pq has column 'b'"):
        read_table(tmp_path)


def test_parquet_partition_keys_are_labels(tmp_path):
    frame = pd.DataFrame({"a": [0.5, 1.5], "area": ["007", "a/b"]})
    frame.to_parquet(tmp_path, partition_cols=["area"])
    table = read_table(tmp_path)
    assert (table.values.tolist(), get_labels(table)) == ([[0.5], [1.5]], {"area": ["007", "a/b"]})


def test_directory_without_parquet_files_raises(tmp_path):
    with pytest.raises(ValueError, match="no Parquet files"):
        read_table(tmp_path)


def test_xlsx_numeric_cells_and_text_cells_with_decimal_commas_are_both_parsed(tmp_path):
    columns = {"a": ["0,25", "1,5"], "b": ["1.200", "2.200"], "c": [1.234, 0.5]}
    pd.DataFrame(columns).to_excel(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").values.tolist() == [
        [0.25, 1200, 1.234],
        [1.5, 2200, 0.5],
    ]


def test_xlsx_zero_padding_is_preserved(tmp_path):
    book = openpyxl.Workbook()
    for row in (["zip", "phone", "a"], [501, 120045, 1.5], [123456, 5550199, 2.5]):
        book.active.append(row)
    for zip_cell, phone_cell, _ in book.active.iter_rows(min_row=2):
        zip_cell.number_format, phone_cell.number_format = "00000", r"000\-0000"
    book.save(tmp_path / "a.xlsx")
    expected = {"zip": ["00501", "123456"], "phone": ["012-0045", "555-0199"]}
    assert get_labels(read_table(tmp_path / "a.xlsx")) == expected


ARFF = """% comment
@RELATION two words
@attribute 'mass kg'\tINTEGER
@attribute day date "yyyy-MM-dd"
@attribute note string
@attribute doors {2, 4, more}
@attribute grade {1, 2, 3}
@attribute wet {0, 1}
@attribute play {0, 1}

@data
1.5, 2024-01-05, 'a, é', 2, 3, 1, 0
% comment
?, 2024-02-11, 007, more, 1, 0, 1
{0 4, 1 2024-03-01, 2 b, 3 4}
"""


def test_arff_types_select_features(tmp_path):
    table = read_table(write_text(tmp_path / "a.txt", ARFF))
    assert table.columns == ["mass kg", "wet"]
    assert_array_equal(table.values, [[1.5, 1], [np.nan, 0], [4, 0]])
    assert get_labels(table) == {
        "note": ["a, é", "007", "b"],
        "doors": ["2", "more", "4"],
        "day": ["2024-01-05", "2024-02-11", "2024-03-01"],
        "grade": ["3", "1", "1"],
        "play": ["0", "1", "0"],
    }
    with pytest.raises(ValueError, match="line 16 is not valid ARFF"):
        read_table(write_text(tmp_path / "a.txt", ARFF + "1, 2\n"))


@pytest.mark.parametrize(
    "header",
    [
        "a,b,c,d,e\ncontinuous,d,1 2 3,c,d\n,,,meta,class\n",
        "a,b,c,d,e\nc,discrete,d,time,string\n\n",
        "a,b,c,d,e\n\nc,d,d,c,d\n\n,,,weight,ignore\n",
        "C#a,b,D#c,mC#d,cD#e\n",
    ],
)
def test_orange_header_selects_features(tmp_path, header):
    text = f"{header}1.5,0,3,7.5,1\n?,1,1,2.5,0\n".replace(",", "\t")
    table = read_table(write_text(tmp_path / "a.tab", text))
    assert (table.columns, sorted(table.labels)) == (["a", "b"], ["c", "d", "e"])
    assert_array_equal(table.values, [[1.5, 0], [np.nan, 1]])
