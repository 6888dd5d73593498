"""A corrupted file is either read or rejected with a ValueError."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import somite
from somite.io import read_codebook, read_table

MUTATION_COUNT = 100
FRAME = pd.DataFrame({"name": ["a", "é, b", "c", "d"], "x": [1.5, 2, None, 4], "y": [7, 3, 9, 1]})
FRAGMENTS = [
    b"\n",
    b"\r",
    b"\t",
    b" ",
    b",",
    b";",
    b'"',
    b"#",
    b"%",
    b":",
    b"-",
    b".",
    b"\0",
    b"\xff",
]
FRAGMENTS += [b"0", b"x", b"e9999", b"9" * 25, b"nan", "²".encode(), "٣".encode(), b"$", b"(", b")"]


def serialize(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


TABLES = {
    "a.csv": FRAME.to_csv().encode(),
    "b.csv": ("Title;;\n\n" + FRAME.to_csv(index=False, sep=";", decimal=",")).encode("cp1252"),
    "c.csv": b"n,2019,2020\na,$1.5,(3)\nb,4%,1 200\nTotal,5,6\n",
    "d.csv": b'n,a,b\nx,1,-2\ny,3e1,$5\nz,4,"1,000.5"\nTotal,35,1003.5\nnote,,\n',
    "a.txt": b"1 2.5 3\n4 5 6\n7 8 9\n",
    "a.tsv": FRAME.to_csv(sep="\t").encode("utf-16"),
    "a.gz": gzip.compress(FRAME.to_csv().encode(), mtime=0),
    "a.dat": b"2\n#n a b\n1 x cat weight=2\n3 4\n",
    "a.lrn": b"%2\n%3\n%9 1 1\n%k a b\n1 2 3\n2 4 5\n",
    "a.arff": b"@relation r\n@attribute a real\n@attribute b {x,y}\n@data\n1,x\n{0 2}\n",
    "a.tab": b"a\tb\tc\nc\tc\td\n\t\tclass\n1\t2\tx\n4\t3\ty\n",
    "a.svm": b"1 1:2 3:4\n-1 2:0.5\n",
    "a.npy": serialize(lambda stream: np.save(stream, np.eye(3))),
    "a.parquet": serialize(FRAME.to_parquet),
    "a.xlsx": serialize(FRAME.to_excel),
}
MAPS = {
    "a.cod": b"2 hexa 2 2 bubble\n#n a b\n1 2 cat\n3 4\n5 6\n7 8\n",
    "a.wts": b"%2 2\n%2\n1 2\n3 4\n5 6\n7 8\n% grid hex toroidal\n",
    "a.npy": serialize(lambda stream: np.save(stream, np.ones((2, 2, 2)))),
}


def iter_mutations(content, path):
    """Write mutations of `content` to `path`, one after another."""
    rng = np.random.default_rng(0)
    for _ in range(MUTATION_COUNT):
        data = bytearray(content)
        for _ in range(rng.integers(1, 4)):
            offset = rng.integers(len(data) + 1)
            fragment = (
                FRAGMENTS[rng.integers(len(FRAGMENTS))] if rng.random() < 0.7 else rng.bytes(1)
            )
            length = rng.choice([0, 1, len(fragment), 8, len(data)], p=[0.3, 0.3, 0.25, 0.1, 0.05])
            data[offset : offset + length] = fragment * (rng.random() < 0.8)
        path.write_bytes(data)
        yield path


def read_all(read, paths):
    """Return the results and the messages of ValueErrors. Any other error fails the test."""
    results, messages = [], []
    for path in paths:
        try:
            results.append(read(path))
        except ValueError as error:
            messages.append(str(error))
    return results, messages


@pytest.mark.filterwarnings("ignore:Reading `.npy`", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", TABLES)
def test_corrupted_table_is_consistent_or_error_names_file(tmp_path, name):
    tables, messages = read_all(read_table, iter_mutations(TABLES[name], tmp_path / name))
    assert messages
    assert [message for message in messages if name not in message] == []
    for table in tables:
        assert table.values.shape[1] == len(set(table.columns)) > 0
        assert not np.isinf(table.values).any()
        assert all(len(cells) == len(table.values) for cells in table.labels.values())


@pytest.mark.filterwarnings("ignore:Reading `.npy`", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", MAPS)
def test_corrupted_codebook_is_complete_or_rejected(tmp_path, name):
    maps, messages = read_all(read_codebook, iter_mutations(MAPS[name], tmp_path / name))
    assert messages
    assert all(som.umatrix().shape == som.shape_ for som in maps)


def test_corrupted_model_file_never_gives_different_map(tmp_path):
    som = somite.SOM((2, 3)).fit(FRAME[["x", "y"]])
    som.save(tmp_path / "a.som")
    maps, messages = read_all(
        read_codebook, iter_mutations((tmp_path / "a.som").read_bytes(), tmp_path / "b.som")
    )
    assert messages
    for other in maps:
        assert_array_equal(other.codebook_, som.codebook_)
        assert list(other.feature_names_in_) == ["x", "y"]
