"""`SOM` and the estimators inside scikit-learn's meta-estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from samples import assert_same_map
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import somite
from somite import SOM
from somite.sklearn import SOMTransformer

WEIGHTS = np.arange(300) % 3


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.fixture
def frame(X):
    return pd.DataFrame(X, np.arange(300) * 2, list("abcde"))


def test_clone_is_unfitted_and_keeps_the_init_map(X):
    som = SOM(init=SOM((3, 4)).fit(X), epochs=2).fit(X)
    cloned = clone(som)
    assert not hasattr(cloned, "codebook_")
    assert cloned.get_params() == som.get_params()
    assert_same_map(cloned.fit(X), som)


def test_map_works_in_pipeline_and_grid_search(X):
    pipeline = make_pipeline(StandardScaler(), SOM())
    search = GridSearchCV(pipeline, {"som__shape": [(1, 2), (6, 6)]}, cv=2, error_score="raise")
    assert search.fit(X).best_params_ == {"som__shape": (6, 6)}
    scaled = StandardScaler().fit_transform(X)
    assert_array_equal(search.predict(X), SOM((6, 6)).fit_predict(scaled))
    assert_array_equal(search.transform(X), SOM((6, 6)).fit_transform(scaled))
    assert "SOM" in search._repr_html_()


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("name", ["SOM", *somite.sklearn.__all__])
def test_routing_delivers_requested_weights_and_rejects_unrequested_ones(X, name):
    step = (SOM if name == "SOM" else getattr(somite.sklearn, name))((3, 3))
    y = X[:, 0] > 0
    expected = clone(step).fit(X, y, sample_weight=WEIGHTS)
    with pytest.raises(UnsetMetadataPassedError):
        make_pipeline(step).fit(X, y, sample_weight=WEIGHTS)
    pipeline = make_pipeline(FunctionTransformer(), step.set_fit_request(sample_weight="w"))
    fitted = clone(pickle.loads(pickle.dumps(pipeline))).fit(X, y, w=WEIGHTS)[-1]
    assert_same_map(getattr(fitted, "som_", fitted), getattr(expected, "som_", expected))


@pytest.mark.usefixtures("routing")
def test_routing_delivers_weights_to_fit_transform_and_score(X):
    som = SOM((3, 3)).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    pipeline = make_pipeline(som, FunctionTransformer()).fit(X, sample_weight=WEIGHTS)
    assert_same_map(pipeline[0], SOM((3, 3)).fit(X, sample_weight=WEIGHTS))
    train, test = np.split(np.arange(300), [200])
    result = cross_validate(som, X, cv=[(train, test)], params={"sample_weight": WEIGHTS})
    expected = SOM((3, 3)).fit(X[train], None, WEIGHTS[train]).score(X[test], None, WEIGHTS[test])
    assert result["test_score"].tolist() == [expected]


def test_invalid_request_or_container_is_rejected():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        SOM().set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(TypeError, match="'groups'"):
            SOM().set_partial_fit_request(groups=True)
        with pytest.raises(ValueError, match="alias"):
            SOM().set_fit_request(sample_weight="not an identifier")
    with pytest.raises(ValueError, match="'arrow'"):
        SOM().set_output(transform="arrow")


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_set_output_selects_the_container_of_transform(frame, container):
    expected = SOM((3, 3)).fit_transform(frame)
    for step in (SOM((3, 3)), make_pipeline(SOM((3, 3)))):
        result = clone(step.set_output(transform=container)).fit_transform(frame)
        assert type(result).__module__.startswith(container)
        assert list(result.columns) == ["som0", "som1"]
        assert_array_equal(result.to_numpy(), expected)


def test_global_output_setting_keeps_the_index_unless_overridden(frame):
    with sklearn.config_context(transform_output="pandas"):
        for step in (SOM(), SOMTransformer(), make_column_transformer((SOM(), ["a", "b"]))):
            assert step.fit_transform(frame).index.equals(frame.index)
        assert type(SOM().set_output(transform="default").fit_transform(frame)) is np.ndarray
