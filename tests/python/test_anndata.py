"""An AnnData as `X`. anndata needs h5py, which has no wheel for Python 3.15, so it is a stub."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from somite import SOM, Chunks
from somite._data import _anndata


class AnnData:
    def __init__(self, X, var_names, isbacked=False):
        self.X, self.var_names, self.isbacked = X, pd.Index(list(var_names)), isbacked
        self.shape = X.shape

    def __len__(self):
        return self.shape[0]


@pytest.fixture(autouse=True)
def install_stub(monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", SimpleNamespace(AnnData=AnnData))
    monkeypatch.setattr(_anndata, "_SLICE_VALUE_COUNT", 400)


@pytest.mark.parametrize("isbacked", [False, True])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_columns_are_matched_by_var_names(X, convert, isbacked):
    som = SOM((3, 3)).fit(AnnData(convert(X[:, :4]), "abcd", isbacked))
    assert som.feature_names_in_.tolist() == list("abcd")
    reordered = AnnData(convert(X[:, ::-1]), "edcba", isbacked)
    expected = np.linalg.norm(X[:, None, :4] - som.codebook_.reshape(9, 4), axis=2).argmin(axis=1)
    np.testing.assert_array_equal(som.predict(reordered), expected)
    np.testing.assert_array_equal(som.predict(Chunks(lambda: [reordered])), expected)
    table = som.fit_clusters(reordered, 1).describe_groups(reordered, [0] * 300)
    assert table["median_b"].item() == np.median(X[:, 1])
    with pytest.raises(ValueError, match="lacks 1 of the map's columns: 'a'"):
        som.predict(AnnData(convert(X), "zbcde", isbacked))


def test_default_var_names_are_matched_by_position(X):
    som = SOM((3, 3)).fit(AnnData(X, "abcde"))
    np.testing.assert_array_equal(som.predict(AnnData(X, "01234")), som.predict(X))
