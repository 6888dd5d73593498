import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import generate_manifold

import somite


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading")
def test_import_does_not_enable_the_gil():
    assert not sys._is_gil_enabled()


def test_queries_during_refit_use_one_consistent_model():
    X = generate_manifold(3000, 40).astype(np.float32)
    settings = [{"shape": (16, 16), "epochs": 2}, {"shape": (5, 7), "epochs": 1}]
    expected_results = {
        somite.SOM(**parameters).fit(X).transform(X).tobytes() for parameters in settings
    }
    som, done = somite.SOM(**settings[0]).fit(X), threading.Event()

    def query():
        results = {som.transform(X).tobytes()}
        while not done.is_set():
            results.add(som.transform(X).tobytes())
        return results

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(query) for _ in range(3)]
        try:
            for parameters in settings * 4:
                som.set_params(**parameters).fit(X)
        finally:
            done.set()
    assert set().union(*(reader.result() for reader in readers)) <= expected_results


def test_concurrent_first_queries_agree():
    X = generate_manifold(2000, 100).astype(np.float32)
    trained = somite.SOM((20, 20), epochs=3).fit(X)
    unqueried = somite.SOM.from_codebook(trained.codebook_)
    with ThreadPoolExecutor(6) as pool:
        for units in pool.map(unqueried.predict, [X] * 6):
            assert_array_equal(units, trained.predict(X))


def test_concurrent_partial_fits_lose_no_rows():
    X = generate_manifold(2000, 10)
    som = somite.SOM((8, 8), epochs=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(som.partial_fit, [X] * 24))
    assert som._model.sums.weights.sum() == 24 * 2000


def test_single_row_queries_agree_while_other_threads_replace_the_model():
    X = generate_manifold(300, 4)
    som = somite.SOM((5, 5)).fit(X).fit_clusters(X, 2)
    expected_units, barrier = som.predict(X), threading.Barrier(5)

    def query():
        barrier.wait()
        return [som.predict(X[i : i + 1])[0] for _ in range(5) for i in range(len(X))]

    def rename_clusters():
        barrier.wait()
        for index in range(500):
            som.cluster_names_ = [f"a{index}", f"b{index}"]

    def store_threshold():
        barrier.wait()
        som.fit_outlier_threshold(X)

    with ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(rename_clusters), pool.submit(store_threshold)]
        for reader in [pool.submit(query) for _ in range(3)]:
            assert_array_equal(reader.result(), np.tile(expected_units, 5))
    assert [writer.exception() for writer in writers] == [None, None]
    assert list(som.cluster_names_) == ["a499", "b499"]
    assert som.outlier_threshold_ > 0


# Each would run for hours. Python can deliver the signal only if the call has released the GIL.
LONG_CALLS = [
    "som.hits(huge)",
    "som.quantization_error(huge)",
    "som.partial_fit(huge)",
    "som.fit(huge)",
    "som.fit(somite.Chunks(lambda: [huge]))",
    "som.set_params(epochs=10**6).fit(X)",
    "som.set_params(epochs=None, algorithm='online', steps=10**11).fit(X)",
]


@pytest.mark.posix
def test_sigint_interrupts_long_call_and_leaves_map_unchanged(run_python):
    script = f"""
        import os, signal, threading, numpy as np, samples, somite
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = samples.generate_manifold(5000, 30)
        huge = np.broadcast_to(X[0], (10**11, 30))
        som = somite.SOM((10, 10)).fit(X)
        before = som.codebook_.copy()
        for call in [{", ".join("lambda: " + call for call in LONG_CALLS)}]:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call()
            except KeyboardInterrupt:
                print((som.codebook_ == before).all())
    """
    assert run_python(script).split() == ["True"] * len(LONG_CALLS)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_forked_child_can_use_threads(run_python):
    script = """
        import multiprocessing, samples, somite
        X = samples.generate_manifold(30_000, 20)
        def train(_):
            return somite.SOM((12, 12), epochs=3, n_threads=2).fit(X).codebook_.tobytes()
        first = train(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(len({first, *pool.map_async(train, range(2)).get(120), train(0)}))
    """
    assert run_python(script) == "1"


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_child_forked_during_partial_fit_does_not_deadlock(run_python):
    script = """
        import multiprocessing, threading, samples, somite
        X = samples.generate_manifold(500, 5)
        som = somite.SOM((5, 5)).fit(X)
        started, forked = threading.Event(), threading.Event()
        def read_slowly():
            started.set()
            forked.wait()
            yield X
        threading.Thread(target=som.partial_fit, args=[somite.Chunks(read_slowly)]).start()
        started.wait()
        child = multiprocessing.get_context("fork").Process(target=som.partial_fit, args=[X])
        child.start()
        forked.set()
        child.join(120)
        print(child.exitcode)
        child.kill()
    """
    assert run_python(script) == "0"


def test_fit_is_reproducible_with_joblib_and_sklearn_openmp(run_python):
    pytest.importorskip("sklearn")
    script = """
        import joblib, samples, somite
        from sklearn.cluster import KMeans
        X = samples.generate_manifold(20_000, 20)
        som = somite.SOM((12, 12), epochs=3, n_threads=2)
        maps = [som.fit(X).codebook_]
        KMeans(8, n_init=1, max_iter=3).fit(X)
        for backend in ("threading", "loky"):
            jobs = [joblib.delayed(somite.SOM(**som.get_params()).fit)(X) for _ in range(2)]
            maps += [fit.codebook_ for fit in joblib.Parallel(2, backend=backend)(jobs)]
        print(len(maps), len({codebook.tobytes() for codebook in maps}))
    """
    assert run_python(script) == "5 1"


def test_interpreter_exits_cleanly_while_daemon_thread_trains(run_python):
    script = """
        import threading, time, samples, somite
        X = samples.generate_manifold(2000, 10)
        som = somite.SOM((10, 10)).fit(X)
        def query():
            while True:
                som.predict(X)
        for job in (query, lambda: somite.SOM(algorithm="online", steps=10**11).fit(X)):
            threading.Thread(target=job, daemon=True).start()
        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)
        time.slow_exit = SlowExit()
        time.sleep(0.1)
        print("done")
    """
    assert run_python(script) == "done"


def test_threadpoolctl_limits_default_thread_count():
    threadpoolctl = pytest.importorskip("threadpoolctl")
    with threadpoolctl.threadpool_limits(1, "openmp"):
        assert somite.build_info()["threads"] == 1
