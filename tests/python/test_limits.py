"""Oversized requests under memory and CPU time limits, and memory use over many calls."""

import re
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

SETUP_WITH_LIMITS = """
        import resource, numpy as np, somite
        from somite import SOM
        X = np.random.default_rng(0).random((100, 3))
        som = SOM((30, 30), n_threads=1).fit(X)
        before = som.codebook_.copy()
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        wide, many = np.broadcast_to(X[:2, :1], (2, 10**9)), np.broadcast_to(X[0], (10**12, 3))
"""

EXPECTED_ERRORS = {
    "som.set_params(shape=(4096, 4097)).fit(X)": "ValueError.*at most 16777216 units",
    "som.set_params(shape=(4096, 4096)).fit(X)": "ValueError.*GB of memory",
    "som.set_params(shape=None).fit(wide)": "ValueError.*GB of memory",
    "som.set_params(shape=(2, 2)).fit(somite.Chunks(lambda: [wide]))": "ValueError.*GB of memory",
    "SOM.from_codebook(wide, shape=(1, 2))": "ValueError.*GB of memory",
    "SOM(algorithm='online', epochs=2**62).fit(X)": "ValueError.*epochs is too large",
    "som.predict(wide)": "ValueError.*columns",
    "som.predict(many)": "MemoryError",
    "som.distances(many[: 10**6])": "MemoryError",
}


def test_oversized_request_raises_and_leaves_map_unchanged(run_python):
    script = f"""{SETUP_WITH_LIMITS}
        for call in {list(EXPECTED_ERRORS)!r}:
            try:
                eval(call)
            except (ValueError, MemoryError) as error:
                print(type(error).__name__, error)
        assert (som.codebook_ == before).all()
    """
    errors = run_python(script, OPENBLAS_NUM_THREADS="1").splitlines()
    for error, cause in zip(errors, EXPECTED_ERRORS.values(), strict=True):
        assert re.search(cause, error)


def test_memory_does_not_grow_with_call_count(run_python):
    script = """
        import contextlib, pathlib, pickle, numpy as np, somite
        X = np.random.default_rng(0).random((8, 3))
        som, row, chunks = somite.SOM((3, 3)).fit(X), X[:1], somite.Chunks(lambda: [X])
        def measure_resident_pages(iteration_count):
            for _ in range(iteration_count):
                for _ in range(200):
                    som.predict(row)
                som.nearest(X, 2), som.impute(X), som.hits(chunks), som.score(X), som.codebook_
                pickle.loads(pickle.dumps((som.partial_fit(X), som.accumulate(X))))
                somite.SOM((2, 2), epochs=1).fit(chunks, callback=lambda *_: False)
                with contextlib.suppress(ValueError):
                    som.predict(X.T)
            return int(pathlib.Path("/proc/self/statm").read_text().split()[1])
        baseline = measure_resident_pages(500)
        print(measure_resident_pages(5000) - baseline)
    """
    # Pages over a million calls: a leak of 64 bytes per iteration would take 78.
    assert int(run_python(script)) < 64
