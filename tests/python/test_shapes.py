import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import assert_same_map

import somite
from somite import metrics


@pytest.fixture
def fields(rng):
    values = rng.normal(size=(60, 4, 5)).astype(np.float32)
    values[:, 0, 0] = values[3, 1, 1] = np.nan
    return values


@pytest.fixture
def field(fields):
    xarray = pytest.importorskip("xarray")
    coordinates = {"time": np.arange(60), "lat": [30.1, 40.1, 50.1, 60.1], "lon": np.arange(5)}
    return xarray.DataArray(fields, coordinates, name="height")


def test_array_with_three_dimensions_has_one_row_per_first_index(fields):
    flat = fields.reshape(60, 20)
    som = somite.SOM((3, 3), feature_weight=np.arange(1, 5)[:, None]).fit(fields)
    expected = somite.SOM((3, 3), feature_weight=np.repeat([1, 2, 3, 4], 5)).fit(flat)
    assert_same_map(som, expected)
    som = pickle.loads(pickle.dumps(som))
    assert (som.feature_shape_, som.n_features_in_) == ((4, 5), 20)
    for X in (fields, flat, fields.tolist(), somite.Chunks(lambda: [fields[:9], fields[9:]])):
        assert_array_equal(som.predict(X), expected.predict(flat))
    assert_array_equal(som.predict(fields[7]), expected.predict(flat[7:8]))
    assert_array_equal(som.impute(fields), expected.impute(flat).reshape(fields.shape))
    assert som.quantize(flat).shape == flat.shape
    assert som.to_xarray().dims == ("row", "col", "dim_1", "dim_2")
    with pytest.raises(ValueError, match=r"shape \(5, 4\), expected \(4, 5\)"):
        som.predict(fields.swapaxes(1, 2))
    with pytest.raises(ValueError, match=r"feature_weight has shape \(4,\)"):
        somite.SOM(feature_weight=np.ones(4)).fit(fields)


def test_data_array_is_matched_by_dimension_and_coordinate(field, tmp_path):
    somite.SOM((3, 3)).fit(field).save(tmp_path / "map.som")
    som = somite.load(tmp_path / "map.som")
    expected = som.distances(field.values)
    reordered = field[:, ::-1].roll(lon=2, roll_coords=True).transpose("lon", "time", "lat")
    for X in (
        reordered,
        field.assign_coords(lat=field["lat"].astype("f4")),
        field.drop_vars("lat"),
    ):
        assert_array_equal(som.distances(X), expected)
    assert_array_equal(som.distances(reordered.isel(time=4)), expected[4:5])
    imputed = som.impute(reordered)
    assert imputed.dims == reordered.dims
    assert imputed.where(reordered.notnull()).identical(reordered)
    assert_array_equal(imputed.transpose(*field.dims).reindex_like(field), som.impute(field.values))
    assert_same_map(somite.SOM(init=som).fit(reordered), somite.SOM(init=som).fit(field))


def test_data_array_that_does_not_match_is_rejected(field):
    som = somite.SOM((3, 3)).fit(field)
    for X, message in (
        (field.assign_coords(lat=field["lat"] + 0.01), "'lat' of X has other coordinates"),
        (field[:, 1:], "'lat' of X has size 3, expected 4"),
        (field.rename(lon="x"), r"expected \['lat', 'lon'\]"),
    ):
        with pytest.raises(ValueError, match=message):
            som.partial_fit(X)
    with pytest.raises(TypeError, match="not a Dataset"):
        som.predict(field.to_dataset())


@pytest.mark.parametrize("dtype", ["f4", "M8[s]", "m8[ns]", "U", "O"])
def test_to_xarray_restores_coordinates(field, dtype):
    coordinates = np.arange(5).astype("U" if dtype == "O" else dtype).astype(dtype)
    field = field.assign_coords(lon=coordinates)
    som = somite.SOM((2, 3)).fit(field)
    codebook = pickle.loads(pickle.dumps(som)).to_xarray()
    assert codebook.dims == ("row", "col", "lat", "lon")
    assert_array_equal(codebook, som.codebook_.reshape(2, 3, 4, 5))
    assert_array_equal(codebook["lon"], coordinates)
    assert_array_equal(
        somite.SOM.from_codebook(codebook).predict(field[..., ::-1]), som.predict(field)
    )


def test_feature_weight_data_array_is_aligned_and_broadcast(field):
    weights = np.cos(np.deg2rad(field["lat"]))
    som = somite.SOM((3, 3), feature_weight=weights[::-1]).fit(field)
    assert_array_equal(som.scale_, np.sqrt(weights.values).repeat(5))


def test_data_array_backed_by_dask_stays_lazy(field):
    pytest.importorskip("dask.array")
    chunked = field.chunk(time=25, lat=2)
    som = somite.SOM((3, 3), epochs=2).fit(chunked)
    assert_same_map(som, somite.SOM((3, 3), epochs=2).fit(field), 1e-5)
    assert_array_equal(som.predict(chunked[:, ::-1]).compute(), som.predict(field))
    assert som.impute(chunked).chunks is not None
    assert som.impute(chunked).equals(som.impute(field))


def test_estimator_takes_fields(field):
    estimators = pytest.importorskip("somite.sklearn")
    clusterer = estimators.SOMClusterer((3, 3), n_clusters=2).fit(field)
    for X in (field[:, ::-1], field.values):
        assert_array_equal(clusterer.predict(X), clusterer.labels_)


def test_query_takes_one_row(X):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(X, columns=list("abcde"))
    som = somite.SOM((4, 4)).fit(frame)
    row = frame.iloc[3][::-1]
    for single in (X[3], X[3].tolist(), pd.Series(X[3]), row, row.to_dict() | {"note": "text"}):
        assert_array_equal(som.distances(single), som.distances(X[3:4]))
        assert som.predict(single).tolist() == som.predict(X[3:4]).tolist()
        assert som.hits(single).sum() == 1
    with pytest.raises(ValueError, match="X is 1-D, which is one row"):
        som.predict(X[:, 0])
    with pytest.raises(ValueError, match="X must be 2-D"):
        somite.SOM().fit(X[0])
    with pytest.raises(ValueError, match="the map has no column names"):
        somite.SOM((4, 4)).fit(X).predict(row.to_dict())


def test_bfloat16_and_tensors_with_gradients_are_read(fields):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(fields).bfloat16().requires_grad_()
    expected = somite.SOM((3, 3)).fit(tensor.detach().float().numpy())
    for X in (tensor, list(tensor)):
        assert_same_map(somite.SOM((3, 3)).fit(X), expected)
    assert expected.predict(tensor[2]) == expected.predict(tensor)[2]


def test_numpy_bfloat16_is_read(X):
    values = X.astype(pytest.importorskip("ml_dtypes").bfloat16)
    som = somite.SOM((3, 3)).fit(values)
    assert_same_map(som, somite.SOM((3, 3)).fit(values.astype(np.float32)))
    assert_array_equal(som.predict(values), som.predict(values.astype(np.float32)))


def test_transitions_stay_within_groups():
    som = somite.SOM.from_codebook([[[0.0], [1.0], [2.0]]])
    X = np.array([0, 2, 1, 2, 1, 0, 0], float)[:, None]
    counts = metrics.transitions(som, X, groups=["a", "b", "a", "b", None, "c", "a"])
    assert counts.toarray().tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    with pytest.raises(ValueError, match="groups has 2 values, but X has 7 rows"):
        metrics.transitions(som, X, groups=[1, 2])


def test_text_coordinate_is_matched_with_column_names(X):
    xarray = pytest.importorskip("xarray")
    names = [f"station {index}" for index in range(X.shape[1])]
    array = xarray.DataArray(X, {"station": names}, ["time", "station"])
    for training_rows in array, array.to_pandas():
        som = somite.SOM((3, 3)).fit(training_rows)
        for query in array[:, ::-1], array[:, ::-1].to_pandas():
            assert_array_equal(som.predict(query), som.predict(X))
        assert_array_equal(som.quantize(array[:, ::-1]).sel(station=names), som.quantize(X))
