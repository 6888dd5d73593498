"""Delimited text: dialects, headers, comments, and errors that name their cause."""

import csv
import gzip
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from somite.io import _raw_table, _source, read_table

NAMES = ["Zürich", "São Paulo", "Malmö, SE", 'The "Hague"', "Oslo", "Besançon"]
VALUES = np.array([[1.5, -20], [2.25, 31], [0.125, 7], [14.5, 1200], [3.75, 5], [-6.5, 44]])


def format_towns(separator=",", decimal=".", end="\n", quoting=csv.QUOTE_MINIMAL, header=True):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    if header:
        writer.writerow(["town", "rain", "height"])
    for name, row in zip(NAMES, VALUES, strict=True):
        writer.writerow([name, *(f"{value:g}".replace(".", decimal) for value in row)])
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


VARIANTS = {
    "clean": format_towns(),
    "semicolons": format_towns(";"),
    "tabs": format_towns("\t"),
    "bars": format_towns("|"),
    "spaces": format_towns(" "),
    "decimal commas": format_towns(";", ","),
    "quoted decimal commas": format_towns(",", ","),
    "all quoted": format_towns(quoting=csv.QUOTE_ALL),
    "windows": format_towns(end="\r\n"),
    "old mac": format_towns(end="\r"),
    "no last line end": format_towns().rstrip(),
    "byte-order mark": format_towns().encode("utf-8-sig"),
    "utf-16": format_towns("\t").encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + format_towns()).encode("utf-16-be"),
    "cp1252": format_towns(";", ",").encode("cp1252"),
    "gzip": gzip.compress(format_towns().encode()),
    "title": "Rain and height, 2024\n\n" + format_towns(),
    "padded title": "Rain;;\n;;\n" + format_towns(";", ","),
    "padded title with no blank line": "Rain;;\n" + format_towns(";", ","),
    "export details": "Exported by,Ana,\nYear,2024,\n" + format_towns(),
    "group names": ",climate,climate\n" + format_towns(),
    "separator hint": "sep=;\n" + format_towns(";"),
    "comments": "# made by hand\n" + format_towns().replace("Oslo", "# checked\nOslo"),
    "commented row": format_towns().replace("Oslo", "# Bern,900,900\nOslo"),
    "commented first row": format_towns().replace("height\n", "height\n# Bern,900,900\n"),
    "backslash escapes": format_towns(" ").replace('""Hague""', '\\"Hague\\"'),
    "average": format_towns() + "Average,2.6,211\n",
    "statistics": format_towns()
    + "Total,15.625,1267\nMean,2.604,211.17\nMin,-6.5,-20\nSD,6.8,485\n",
    "pandas margins": format_towns() + "All,2.604167,211.166667\n",
    "median": format_towns() + "Median,1.875,19\n",
    "subtotals": format_towns().replace("Oslo", "Subtotal,18.375,1218\nOslo")
    + "Subtotal,-2.75,49\nGrand Total,15.625,1267\n",
    "underline": format_towns().replace("height\n", "height\n,-,-\n"),
    "empty rows": format_towns().replace("Oslo", "\n  \n,,\nOslo") + ",,\n\n",
    "only separators": format_towns() + ",,\n",
    "trailing separator": format_towns().replace("\n", ",\n"),
    "trailing separator but in the header": "town,rain,height\n"
    + format_towns(header=False).replace("\n", ",\n"),
    "space after separator": format_towns(";").replace(";", "; "),
    "totals": format_towns() + "Total,15.625,1267\n",
    "totals with no label": format_towns() + ",15.625,1267\n",
    "totals at the top": format_towns().replace("height\n", "height\nTotal,15.625,1267\n"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_gives_same_table_as_clean_file(read, variant):
    table = read(VARIANTS[variant], "data.txt")
    assert table.columns == ["rain", "height"]
    assert_array_equal(table.values, VALUES)
    assert {name: list(cells) for name, cells in table.labels.items()} == {"town": NAMES}


@pytest.mark.parametrize("title", ["", "Rain\n", "Rain;;\n\n", "sep=;\n"])
def test_headerless_file_keeps_first_row(read, title):
    table = read(title + format_towns(";", ",", header=False))
    assert table.columns == ["x1", "x2"]
    assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize(
    ("text", "columns", "values"),
    [
        ("  1.5   20\n 12.5\t 3 \n", ["x0", "x1"], [[1.5, 20], [12.5, 3]]),
        ("1\t2\t3\n4\t\t5\t6\n7\t8\t9\n", ["x0", "x1", "x2"], [[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        ("a\tb\tc\n1\t\t3\n4\t5\t6\n", ["a", "b", "c"], [[1, np.nan, 3], [4, 5, 6]]),
        ("# a b\n1 2\n3 5\n", ["a", "b"], [[1, 2], [3, 5]]),
        ("# a,b\n1,2\n3,5\n", ["a", "b"], [[1, 2], [3, 5]]),
        ('"a" "b"\n"r 1" 1 2\n"r 2" 3 5\n', ["a", "b"], [[1, 2], [3, 5]]),
        ("colour,red\n#ff0000,255\n#000000,0\n", ["red"], [[255], [0]]),
        ("7\n3\n9\n", ["x0"], [[7], [3], [9]]),
        ("mass in kg\n7\n3\n", ["mass in kg"], [[7], [3]]),
        ("My title\n\n1.5 2 3\n4.5 5 1\n", ["x0", "x1", "x2"], [[1.5, 2, 3], [4.5, 5, 1]]),
        ("Title\n1;2\n3;5\n", ["x0", "x1"], [[1, 2], [3, 5]]),
        ("a,b\n1,2\n", ["a", "b"], [[1, 2]]),
        ("1.5,2\n", ["x0", "x1"], [[1.5, 2]]),
        ("NA,2\n3,4\n5,1\n", ["x0", "x1"], [[np.nan, 2], [3, 4], [5, 1]]),
        ("n,a\np,\nq,4\nr,1\n", ["a"], [[np.nan], [4], [1]]),
        ("a,a,a\n1,2,3\n4,5,6\n", ["a", "a_2", "a_3"], [[1, 2, 3], [4, 5, 6]]),
        ("land,2019,2020\nNO,5,1\nSE,3,8\n", ["2019", "2020"], [[5, 1], [3, 8]]),
        (",yield,yield\nland,2019,2020\nNO,5,1\nSE,3,8\n", ["2019", "2020"], [[5, 1], [3, 8]]),
        (",0,1\n0,5,1\n1,3,8\n", ["0", "1"], [[5, 1], [3, 8]]),
        ("0,1,2\n.5,.1,.2\n.3,.8,.1\n", ["0", "1", "2"], [[0.5, 0.1, 0.2], [0.3, 0.8, 0.1]]),
        (
            "s,400,402,404,406\na,.5,.1,.2,.7\n",
            ["400", "402", "404", "406"],
            [[0.5, 0.1, 0.2, 0.7]],
        ),
        ("1,2,2020-01-01 12:30\n5,4,2020-01-02 13:30\n", ["x0", "x1"], [[1, 2], [5, 4]]),
        ('"a"\n"1" 7.5\n"2" 3\n"3" 9\n', ["a"], [[7.5], [3], [9]]),
        ('"a" "b"\n"4" 1.5 NA\n"9" 3 5\n', ["a", "b"], [[1.5, np.nan], [3, 5]]),
        ('"a"\t"b"\n"1"\t1.5\t2\n"2"\t3\t5\n', ["a", "b"], [[1.5, 2], [3, 5]]),
        ('"a";"b"\n"1";1,5;2\n"2";3;5\n', ["a", "b"], [[1.5, 2], [3, 5]]),
        ('"a" "b"\n"1" 7 "5\\" disk"\n"2" 3 "C:\\x"\n', ["a"], [[7], [3]]),
        ('1.5  2\t"a b"\n3.5  5\t"c d e"\n', ["x0", "x1"], [[1.5, 2], [3.5, 5]]),
        ("6 2\t3\t4\n5\t9\t7 8\n", ["x0", "x1", "x2", "x3"], [[6, 2, 3, 4], [5, 9, 7, 8]]),
        ("a\tb\n1 200\t5\n3 400\t2\n", ["a", "b"], [[1200, 5], [3400, 2]]),
        ("0.5\t0:30\n0.25\t11:45\n", ["x0"], [[0.5], [0.25]]),
        ("1 1:25 2:30\n0 1:12 2:45\n", ["x1", "x2"], [[25, 30], [12, 45]]),
        ("True,2.5\nFalse,1.5\n", ["x0", "x1"], [[1, 2.5], [0, 1.5]]),
        ("a,b\n1.5,2\n#9.5,9\n3.5,5\n4,1\n", ["a", "b"], [[1.5, 2], [3.5, 5], [4, 1]]),
        ("n,a\ns1,2\n#s2,900\ns3,5\n", ["a"], [[2], [5]]),
        ("n,a\nUp,2\n#1 Dad,9\nHer,5\n", ["a"], [[2], [9], [5]]),
        ('n,a\np,2\n"# of q",9\nr,5\n', ["a"], [[2], [9], [5]]),
        ("a,b\n1,2\n#N/A,9\n3,5\n", ["a", "b"], [[1, 2], [np.nan, 9], [3, 5]]),
        ('"1951" "1956"\n"NO" 5 1\n"SE" 3 8\n', ["1951", "1956"], [[5, 1], [3, 8]]),
        ("PAR1,PAR2\n1,2\n5,4\n", ["PAR1", "PAR2"], [[1, 2], [5, 4]]),
    ],
)
def test_header_and_rows_are_inferred(read, text, columns, values):
    table = read(text, "data.txt")
    assert table.columns == columns
    assert_array_equal(table.values, values)


@pytest.mark.parametrize(
    ("text", "cause", "options", "first_row"),
    [
        ("a;b\n1,234;5\n2,345;6\n", "line 2.*'1,234'.*--decimal", {"decimal": ","}, [1.234, 5]),
        ("a;b\n1.234;5\n2.345;6\n", "line 2.*'1.234'.*--decimal", {"decimal": ","}, [1234, 5]),
        ("0,1,2\n9,3,7\n4,8,1\n", "line 1 could be names or data", {"header": 1}, [9, 3, 7]),
        ("0,1,2\n9,3,7\n4,8,1\n", "--header", {"header": 0}, [0, 1, 2]),
        ("rain\n1,5\n2,25\n3,125\n", "--separator", {"separator": ";"}, [1.5]),
        ("Oslo 1,5\nBern 2,25\n", "--separator.*a space", {"separator": " "}, [1.5]),
        ("1,5 2,5\n3,5 4,1\n", "--separator", {"separator": " "}, [1.5, 2.5]),
        ("a,b,c,d\n1,2\n3,4\n5,9\n", "line 1 has 4 names for the 2", {"header": 0}, [1, 2]),
        ("a,b\n1,n.d.\n3,4\n5,9\n", "line 2, column 'b'", {"missing": "n.d."}, [1, np.nan]),
    ],
)
def test_ambiguous_file_raises_until_option_is_set(read, text, cause, options, first_row):
    with pytest.raises(ValueError, match=cause):
        read(text)
    assert_array_equal(read(text, **options).values[0], first_row)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\nz,w\n", "no column contains measurements"),
        ("a,b\n1,2\n3\n4,5\n6,7\n", "2 columns, but line 3 has 1"),
        ("a,b\n1,2\n3,4,5\n4,5\n6,7\n", "2 columns, but line 3 has 3"),
        ("1,2\n3,4,5\n6,7,8\n9,1,2\n", "3 columns, but line 1 has 2"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quote"),
        ("a,b\ncm,kg\n1,2\n3,4\n", "line 2, column 'a': 'cm'"),
        (b"\xd0\xcf\x11\xe0" + bytes(500), "not text"),
        (gzip.compress(format_towns().encode())[:-20], "truncated"),
    ],
)
def test_invalid_file_error_names_file_and_cause(read, content, cause):
    with pytest.raises(ValueError, match=f"data.csv: .*{cause}"):
        read(content)


def test_formula_cells_beside_table_are_not_features(read):
    table = read(format_towns().replace("\n", ",,,\n").replace("31,,,", "31,,Average,2.6"))
    assert table.columns == ["rain", "height"]
    assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize(
    "header", ["store,202011,202012,202101", "gene,0,15,120", "nm,400.5,410.5,455.25"]
)
def test_numeric_header_is_not_read_as_data(read, rng, header):
    values = rng.uniform(1, 9, (30, 3)).round(3)
    rows = "".join(f"s{i},{a},{b},{c}\n" for i, (a, b, c) in enumerate(values))
    with pytest.raises(ValueError, match=r"line 1 could be names or data; set header \(--header"):
        read(f"{header}\n{rows}")
    names = header.split(",")[1:]
    for table in read(f"{header}\n{rows}", header=1), read(f",{','.join(names)}\n{rows}"):
        assert table.columns == names
        assert_array_equal(table.values, values)


def test_commented_rows_are_listed_in_notes(read):
    assert read(VARIANTS["commented row"]).notes == ["skipped commented rows: line 6"]


@pytest.mark.parametrize("row_count", [0, 300])
def test_cell_length_limit_is_independent_of_row_index(read, row_count):
    text = "a,name\n" + "1.5,p\n" * row_count + "2.5,{}\n" + "1.5,p\n" * 3
    assert len(read(text.format("é" * 131_072)).values) == row_count + 4
    with pytest.raises(ValueError, match=f"line {row_count + 2}: .*too long"):
        read(text.format("z" * 131_073))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_encoding_is_independent_of_sample_size(read, monkeypatch, encoding):
    for size in range(60, 72):
        monkeypatch.setattr(_source, "_SAMPLE_BYTES", size)
        assert list(read(format_towns().encode(encoding)).labels["town"]) == NAMES


def test_encoding_change_after_sample_raises(read, monkeypatch):
    monkeypatch.setattr(_source, "_SAMPLE_BYTES", 8)
    with pytest.raises(ValueError, match="--encoding"):
        read(format_towns().encode("cp1252"))


def test_encoding_option_decodes_other_encodings(read):
    table = read("\n".join(["город,a", "Тверь,1"]).encode("cp1251"), encoding="cp1251")
    assert list(table.labels["город"]) == ["Тверь"]


@pytest.mark.parametrize("seed", range(6))
def test_block_size_does_not_change_rows_or_line_numbers(read, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(_raw_table, "_BLOCK_CELLS", int(rng.integers(1, 25)))
    values = rng.normal(size=(60, 2)).round(2)
    names = rng.choice(["a", "b c", "d,e", "f\ng\n\nh", 'i "j"'], 60, p=[0.6, 0.1, 0.1, 0.1, 0.1])
    text = io.StringIO()
    writer = csv.writer(text, lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerow(["a", "b", "name"])
    for name, row in zip(names, values, strict=True):
        writer.writerows([[*row, name]] + [[]] * (rng.random() < 0.1))

    table = read(text.getvalue())
    assert_array_equal(table.values, values)
    assert list(table.labels["name"]) == list(names)
    line = text.getvalue().count("\n") + 1
    with pytest.raises(ValueError, match=f"line {line}, column 'b': 'oops'"):
        read(text.getvalue() + "1,oops,z\n")


def test_unclosed_quote_after_head_raises(read):
    rows = "1.5,a\n" * 500
    with pytest.raises(ValueError, match="line 502: a quote"):
        read(f'x,name\n{rows}2,"b\n{rows}')


def test_column_role_depends_on_all_blocks(read, monkeypatch):
    monkeypatch.setattr(_raw_table, "_BLOCK_CELLS", 12)
    rows = [f"{i % 250};{'' if i < 280 else '2,5'};{i % 7}" for i in range(300)]
    table = read("\n".join(["step;late;b", *rows]))
    assert table.columns == ["step", "late", "b"]
    assert_array_equal(table.values[278:282, 1], [np.nan, np.nan, 2.5, 2.5])
