import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import assert_same_map

import somite

FLOAT32_DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "float16", "float32"]
FLOAT64_DTYPES = ["int32", "uint32", "int64", "uint64", "float64"]


def make_unaligned(X):
    view = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    view[:] = X
    return view


def make_read_only(X):
    return np.broadcast_to(X, X.shape)


def embed_in_records(X):
    records = np.zeros(X.shape, [("flag", "u1"), ("value", X.dtype)])
    records["value"] = X
    return records["value"]


LAYOUTS = {
    "contiguous": lambda X: X,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": make_unaligned,
    "read-only": make_read_only,
    "in records": embed_in_records,
}


@pytest.mark.parametrize("dtype", FLOAT32_DTYPES + FLOAT64_DTYPES)
@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_fit_is_bit_identical_across_dtypes_and_layouts(rng, dtype, algorithm):
    X = (rng.random((130, 19)) < 0.5) if dtype == "bool" else rng.random((130, 19)) * 120
    X = (X - 60 if dtype[0] in "if" else X).astype(dtype)
    exact = X.astype(np.float32 if dtype in FLOAT32_DTYPES else np.float64)
    expected = somite.SOM((4, 5), algorithm=algorithm, epochs=3).fit(exact)
    for layout in LAYOUTS.values():
        rows = layout(X)
        som = somite.SOM((4, 5), algorithm=algorithm, epochs=3).fit(rows)
        assert som.codebook_.dtype == exact.dtype
        assert_same_map(som, expected)
        assert_array_equal(som.distances(rows), expected.distances(exact))
        assert_array_equal(som.predict(rows), expected.predict(exact))
        assert som.predict(rows[5:6]) == expected.predict(exact)[5]


def test_every_finite_float16_is_read_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)]
    distances = somite.SOM.from_codebook([[[-1e5]]]).distances(values[:, None])
    assert_array_equal(distances[:, 0], values.astype(float) + 1e5)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asmatrix,
        lambda X: X.astype(X.dtype.newbyteorder()),
        lambda X: X.astype(object),
        lambda X: X.astype(np.longdouble),
    ],
)
def test_unsupported_containers_and_dtypes_are_converted(X, convert):
    som = somite.SOM((4, 4)).fit(convert(X))
    assert_same_map(som, somite.SOM((4, 4)).fit(X))
    assert_array_equal(som.predict(convert(X)), som.predict(X))


def test_read_only_memory_map_matches_array(X, tmp_path):
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert_same_map(somite.SOM().fit(mapped), somite.SOM().fit(X))


@pytest.mark.parametrize("dtype", FLOAT32_DTYPES + FLOAT64_DTYPES)
def test_python_layer_does_not_copy_rows(rng, dtype):
    X = rng.integers(0, 2, (2000, 200)).astype(dtype)
    for layout in LAYOUTS.values():
        rows = layout(X)
        tracemalloc.start()
        somite.SOM((2, 2), epochs=1, init="random").fit(rows).hits(rows)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.size / 4


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_core_does_not_copy_rows(run_python):
    script = """
        import numpy as np, somite
        def get_peak_memory():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
        # Overlapping windows: 2 MB in memory, but 200 MB if copied.
        series = np.random.default_rng(0).random(200_256)
        before = get_peak_memory()
        for dtype, parameters in [("f4", {"scale": "standard"}), ("f8", {"metric": "cosine"})]:
            X = np.lib.stride_tricks.sliding_window_view(series.astype(dtype), 256)
            somite.SOM((4, 4), epochs=2, n_threads=2, **parameters).fit(X).predict(X)
        somite.SOM((4, 4), algorithm="online", steps=1000, n_threads=2).fit(X)
        print(get_peak_memory() - before)
    """
    assert float(run_python(script)) < 48


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_fit_on_wide_column_major_rows_stays_within_the_memory_limit(run_python):
    script = """
        import numpy as np, somite
        def get_peak_memory():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
        X = np.random.default_rng(0).integers(256, size=(784, 12_000), dtype=np.uint8).T
        somite.SOM((2, 2), n_threads=2).fit(X[:50])
        before = get_peak_memory()
        somite.SOM((10, 10), n_threads=2).fit(X)
        print(get_peak_memory() - before)
    """
    # 32 MB, 1 MB for each thread, and ten times the codebook.
    assert float(run_python(script)) < 32 + 2 + 3
