"""Labels from any container reach the right rows of the plots and the report."""

from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from presentation_cases import create_axes, create_random_map, get_vectors, read_report_content

import somite
from somite._presentation._label_encoding import encode_labels


class ArrayWrapper:
    """Like an xarray or TensorFlow array: each element and each comparison is another wrapper."""

    __hash__ = object.__hash__

    def __init__(self, values):
        self._values = np.asarray(values)
        self.shape, self.dtype = self._values.shape, f"library.{self._values.dtype}"

    def __iter__(self):
        return map(type(self), self._values)

    def __eq__(self, other):
        return type(self)(self._values == other._values)

    def __array__(self, dtype=None, copy=None):
        return self._values


class DeviceTensor(ArrayWrapper):
    """Like a PyTorch tensor on a GPU, which NumPy cannot read."""

    def __array__(self, dtype=None, copy=None):
        raise TypeError("cannot convert a device tensor to NumPy")

    def tolist(self):
        return self._values.tolist()


CONTAINERS = {
    "list": [10, None, 9, 10],
    "strings": ["10", "", "9", "10"],
    "decimals": [Decimal(10), Decimal("nan"), Decimal(9), Decimal(10)],
    "float32": np.array([10, np.nan, 9, 10], np.float32),
    "bytes": np.array([b"10", b"", b"9", b"10"]),
    "masked": np.ma.masked_equal([10, 0, 9, 10], 0),
    "masked float32": np.ma.masked_equal(np.float32([10, 0, 9, 10]), 0),
    "masked strings": np.ma.masked_equal(["10", "hidden", "9", "10"], "hidden"),
    "masked elements": list(np.ma.masked_equal([10, 0, 9, 10], 0)),
    "nullable integers": pd.Series([10, None, 9, 10], index=[3, 2, 1, 0], dtype="Int64"),
    "nullable float32": pd.Series([10, None, 9, 10], dtype="Float32"),
    "categorical": pd.Categorical(["10", None, "9", "10"]),
    "polars": pl.Series([10, None, 9, 10]),
    "arrow": pa.chunked_array([[10, None], [9, 10]]),
    "arrow scalars": list(pa.array([10, None, 9, 10])),
    "dask": da.from_array(np.array([10, np.nan, 9, 10]), 2),
    "wrapper": ArrayWrapper([10, np.nan, 9, 10]),
    "tensor": DeviceTensor([10, np.nan, 9, 10]),
    "0-D tensors": list(DeviceTensor([10, np.nan, 9, 10])),
}


@pytest.mark.parametrize("labels", CONTAINERS.values(), ids=CONTAINERS)
def test_encode_labels_is_independent_of_container(labels):
    encoded = encode_labels(None, labels)
    assert (encoded.codes.tolist(), encoded.names) == ([1, -1, 0, 1], ["9", "10"])


def test_encode_labels_keeps_order_of_ordered_categories():
    sizes = pd.Categorical(["high", "low", "mid"], ["none", "low", "mid", "high"], ordered=True)
    encoded = encode_labels(None, pd.Series(sizes))
    assert (encoded.codes.tolist(), encoded.names) == ([2, 0, 1], ["low", "mid", "high"])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([20240101.5, 20240101.25], ["20240101.25", "20240101.5"]),
        (np.float32([0.1, 0.3]), ["0.1", "0.3"]),
        (DeviceTensor(np.float32([0.1, 0.3])), ["0.1", "0.3"]),
        (pl.Series([2**60 + 1, None, 2**60]), [str(2**60), str(2**60 + 1)]),
        (np.array(["2024-03-01", "NaT"], "M8[ns]"), ["2024-03-01 00:00:00"]),
        (np.array([10**9, "NaT"], "m8[ns]"), ["0:00:01"]),
    ],
)
def test_encode_labels_formats_values_exactly(labels, expected):
    assert encode_labels(None, labels).names == expected


def read_classes_from_report(som, X, labels, tmp_path):
    somite.report(som, X, tmp_path / "report.html", labels)
    return read_report_content(tmp_path / "report.html")["labels"][0]["counts"].tolist()


def render_plot(function, som, X, labels):
    canvas = function(som, X, labels, ax=create_axes((2, 2))).figure.canvas
    canvas.draw()
    return bytes(canvas.buffer_rgba())


@pytest.mark.parametrize("convert", [DeviceTensor, pd.Series.sort_values])
def test_tensor_and_reordered_series_match_array_in_plots_and_report(convert, tmp_path):
    som = create_random_map()
    X = pd.DataFrame(get_vectors(som), index=[f"id{row}" for row in range(20)])
    classes = np.arange(20) % 3
    labels = convert(pd.Series(classes, X.index))
    expected = np.eye(3)[classes].ravel().tolist()
    assert read_classes_from_report(som, X, labels, tmp_path) == expected
    assert read_classes_from_report(som, X, {"class": labels}, tmp_path) == expected
    for function in (somite.plot.classes, somite.plot.umatrix):
        assert render_plot(function, som, X, labels) == render_plot(function, som, X, classes)


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda frame: dd.from_pandas(frame, sort=False)])
def test_report_matches_label_frame_by_index(convert, tmp_path):
    som = create_random_map()
    X = pd.DataFrame(get_vectors(som), index=np.arange(100, 120))
    labels = pd.DataFrame({"class": np.arange(20) % 3}, X.index)
    actual = read_classes_from_report(som, X, convert(labels.sort_values("class")), tmp_path)
    assert actual == np.eye(3)[labels["class"]].ravel().tolist()


def test_permuted_default_index_is_rejected_as_ambiguous(tmp_path):
    som = create_random_map()
    X, labels = pd.DataFrame(get_vectors(som)), pd.Series(np.arange(20) % 3).sort_values()
    with pytest.raises(ValueError, match="labels has the index labels of X in another order"):
        somite.plot.classes(som, X, labels)
    with pytest.raises(ValueError, match=r"labels\['class'\] has the index labels"):
        somite.report(som, X, tmp_path / "report.html", {"class": labels})


def test_report_keeps_label_columns_whose_titles_format_equally(tmp_path):
    labels = {1: ["a", "a"], "1": ["b", "b"]}
    somite.report(create_random_map(), np.ones((2, 3)), tmp_path / "report.html", labels)
    layers = read_report_content(tmp_path / "report.html")["labels"]
    assert [layer["names"] for layer in layers] == [["a"], ["b"]]
