import numpy as np
import pandas as pd
import polars as pl
import pytest
from analysis_cases import every_form, split_into_chunks, to_named_frame
from numpy.testing import assert_allclose
from scipy import sparse

from somite import SOM, Chunks

NAN = np.nan


@pytest.fixture
def chain():
    return SOM.from_codebook([[[0.0, 0.0], [5.0, 5.0], [10.0, 10.0]]])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_means_skip_missing_values_and_are_nan_for_empty_units(chain, form):
    X = form(np.array([[0, 1], [2, NAN], [9, NAN], [NAN, NAN]]))
    assert_allclose(chain.means(X), [[[1, 1], [NAN, NAN], [9, NAN]]])


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 4, 7],
        np.ma.array([1, 99, 4, 7], mask=[0, 1, 0, 0]),
        pd.Series([1, None, 4, 7], dtype="Int64"),
        pl.Series([1, None, 4, 7]),
        pd.DataFrame({"v": [1, NAN, 4, 7]}),
    ],
    ids=["list", "masked", "pandas", "polars", "frame"],
)
def test_means_accept_every_values_container(chain, values):
    X = [[0, 0], [1, 0], [0, 1], [9, 9]]
    assert_allclose(chain.means(X, values), [[[2.5], [NAN], [7]]])


@every_form
def test_means_match_pandas_groupby(form):
    rng = np.random.default_rng(0)
    X, values = rng.random((90, 3)), rng.random((90, 2))
    som = SOM((6, 7), scale="standard").fit(to_named_frame(X))
    for given, table in [(None, X), (values, values)]:
        expected = pd.DataFrame(table).groupby(som.predict(X)).mean().reindex(range(42))
        assert_allclose(som.means(form(X), given).reshape(42, -1), expected)


def test_narrow_dtypes_are_summed_in_float64(chain):
    X = np.full((3_000_000, 2), 250, np.uint8)
    assert chain.means(X)[0, 2].tolist() == [250, 250]


def test_means_use_chunk_weights(chain):
    chunks = Chunks(lambda: [(np.array([[0.0, 0.0], [2.0, 2.0]]), [3, 1])])
    assert chain.means(chunks)[0, 0].tolist() == [0.5, 0.5]


@pytest.mark.parametrize("form", [np.array, split_into_chunks])
@pytest.mark.parametrize("count", [0, 39, 41])
def test_values_of_wrong_length_are_rejected(chain, form, count):
    with pytest.raises(ValueError, match=f"values has {count} rows, but X has 40"):
        chain.means(form(np.zeros((40, 2))), np.zeros(count))


def test_text_values_are_rejected(chain):
    with pytest.raises(TypeError, match="values must contain numbers"):
        chain.means([[0, 0]], ["a"])
