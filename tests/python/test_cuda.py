"""The Python side of the CUDA back end, on the emulation. tests/cuda checks the kernels."""

import ctypes
import gc
import os
import pickle
import subprocess
import sys
import weakref

import dask.array as da
import numpy as np
import pytest

import somite
import somite.cli
import somite.sklearn

X = np.random.default_rng(0).random((60, 6), np.float32)
get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class CudaArray:
    """NumPy's DLPack export, relabeled as CUDA memory, which the emulation can read."""

    def __init__(self, values, ordinal=0):
        self.values, self.ordinal, self.streams = values, ordinal, []

    def __dlpack_device__(self):
        return 2, self.ordinal

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device is not None:
            return self.values.__dlpack__(max_version=max_version, dl_device=dl_device, copy=copy)
        self.streams.append(stream)
        capsule = self.values.__dlpack__(max_version=max_version)
        name, device_offset = (b"dltensor_versioned", 40) if max_version else (b"dltensor", 8)
        device = (ctypes.c_int32 * 2).from_address(
            get_capsule_pointer(capsule, name) + device_offset
        )
        device[:] = self.__dlpack_device__()
        return capsule


class LegacyCudaArray(CudaArray):
    def __dlpack__(self, stream):
        return super().__dlpack__(stream=stream)


@pytest.fixture
def som():
    if somite.build_info()["cuda"] != "emulated device":
        assert not os.environ.get("CI"), "the CUDA emulation is not built"
        pytest.skip("the CUDA emulation is not built; run scripts/test")
    return somite.SOM((3, 4), epochs=3).fit(X)


@pytest.mark.parametrize("producer", [CudaArray, LegacyCudaArray])
@pytest.mark.parametrize(
    "rows",
    [
        X,
        X[::-2],
        X[:0],
        np.asfortranarray(X),
        X.astype(np.float16),
        np.repeat(X.astype(np.float64), 2, axis=1)[3:, 1::2],
        (3 * X).astype(np.int16),
        X > 0.5,
    ],
)
def test_predict_reads_each_dlpack_layout_and_type(som, producer, rows):
    array = producer(rows)
    np.testing.assert_array_equal(som.predict(array), som.predict(rows))
    assert array.streams == [1]  # The legacy default stream.


def test_the_producer_memory_is_released_after_a_call_and_after_an_error(som):
    valid, invalid = X.copy(), X[:, :2].copy()
    references = weakref.ref(valid), weakref.ref(invalid)
    som.predict(CudaArray(valid))
    with pytest.raises(ValueError, match="columns"):
        som.predict(CudaArray(invalid))
    del valid, invalid
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@pytest.mark.parametrize(
    "method",
    [
        "transform",
        "nearest",
        "distances",
        "quantize",
        "impute",
        "hits",
        "quantization_error",
        "topographic_error",
        "means",
    ],
)
def test_queries_equal_the_cpu_results(som, method):
    expected = getattr(som, method)(X)
    np.testing.assert_array_equal(getattr(som, method)(CudaArray(X)), expected)
    np.testing.assert_array_equal(getattr(som.set_params(device="cuda"), method)(X), expected)


@pytest.mark.parametrize(
    "data",
    [
        X,
        CudaArray(X),
        somite.Chunks(lambda: [CudaArray(X[:25]), X[25:]]),
        da.from_array(X, chunks=(25, -1)),
    ],
)
def test_fit_gives_the_cpu_map(som, data):
    result = somite.SOM((3, 4), epochs=3, device="cuda").fit(data)
    np.testing.assert_allclose(result.codebook_, som.codebook_, rtol=1e-5)
    np.testing.assert_array_equal(result.predict(data), som.predict(X))


def test_clusters_and_outliers_equal_the_cpu_results(som):
    def analyze(rows):
        som.fit_clusters(rows, 2).fit_outlier_threshold(rows)
        return som.predict_cluster(rows), som.predict_outlier(rows)

    np.testing.assert_array_equal(analyze(CudaArray(X)), analyze(X))


def test_outlier_threshold_of_a_gpu_map_equals_that_of_the_cpu_map(som):
    rows = X.astype(np.float64)
    cpu, gpu = (somite.SOM((3, 4), epochs=3, device=name).fit(rows) for name in ("cpu", "cuda"))
    expected = cpu.fit_outlier_threshold(rows).outlier_threshold_
    assert gpu.fit_outlier_threshold(rows).outlier_threshold_ == pytest.approx(expected)


def test_device_selects_the_ordinal_and_applies_to_each_call(som):
    with pytest.raises(RuntimeError, match="cuda:7"):
        som.predict(CudaArray(X, ordinal=7))
    som.device = "cuda:5"
    for data in X, X[:1], da.from_array(X):
        with pytest.raises(RuntimeError, match="cuda:5"):
            np.asarray(som.predict(data))
    som.device = "cuda:1"
    np.testing.assert_array_equal(som.predict(CudaArray(X)), som.set_params(device=None).predict(X))


def test_device_is_not_saved_in_the_model_file(som, tmp_path):
    som.set_params(device="cuda").fit(X).save(tmp_path / "map.som")
    assert somite.load(tmp_path / "map.som").device is None
    assert pickle.loads(pickle.dumps(som)).device == "cuda"


def test_missing_values_use_the_cpu_unless_the_device_is_explicit(som):
    rows = np.where(X < 0.05, np.nan, X)
    np.testing.assert_array_equal(som.predict(CudaArray(rows)), som.predict(rows))
    with pytest.raises(RuntimeError, match="missing values"):
        som.set_params(device="cuda").predict(rows)


def test_invalid_arrays_and_devices_are_rejected(som):
    with pytest.raises(TypeError, match="must contain integers"):
        som.predict(CudaArray(X.astype(np.complex64)))
    with pytest.raises(ValueError, match="device must be"):
        somite.SOM(device="gpu").fit(X)
    with pytest.raises(TypeError, match="device"):
        somite.SOM(device=0).fit(X)


@pytest.mark.parametrize("name", somite.sklearn.__all__)
def test_estimators_use_the_device(som, name):
    create_estimator = getattr(somite.sklearn, name)
    labels = (X[:, 0] > 0.5).astype(int)
    create_estimator(shape=(3, 3), epochs=2, device="cuda").fit(X, labels)
    with pytest.raises(RuntimeError, match="cuda:5"):
        create_estimator(device="cuda:5").fit(X, labels)


def test_command_line_uses_the_device(som, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", X)
    for command in "train rows.npy -o map.som --epochs 2", "map map.som rows.npy -o units.csv":
        assert somite.cli.main([*command.split(), "--device", "cuda:5"]) != 0
        assert "cuda:5" in capsys.readouterr().err
        assert somite.cli.main([*command.split(), "--device", "cuda"]) == 0


def test_a_missing_library_is_reported_and_import_does_not_load_it():
    script = """if True:
        import os, somite
        somite.SOM((2, 2)).fit([[0.0], [1.0]]).predict([[0.5]])
        os.environ["SOMITE_CUDA_LIBRARY"] = "absent.so"
        print(somite.build_info()["cuda"])
        somite.SOM(device="cuda").fit([[0.0], [1.0]])
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "not built\n"
    assert "RuntimeError: cannot use device 'cuda:0': not built" in result.stderr


def test_an_initialization_error_names_a_fork_as_a_cause(som, monkeypatch):
    monkeypatch.setenv("SOMITE_EMULATED_FAULT", "initialization")
    script = "import somite; somite.SOM(device='cuda').fit([[0.0], [1.0]])"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "forked after CUDA started" in result.stderr
