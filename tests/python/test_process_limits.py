"""Forking and thread counts never hang or end the process."""

import pytest

pytestmark = pytest.mark.posix

# Runs a region in the OpenMP runtime that somite uses, as PyTorch does, and then forks.
FORK_SCRIPT = """
    import ctypes, os, signal, numpy
    {parent_import}
    body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
    ctypes.CDLL("libgomp.so.1").GOMP_parallel(body, None, 2, 0)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        import somite
        somite.SOM((20, 20), n_threads=2).fit(numpy.random.default_rng(0).random((5000, 16)))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.parametrize("parent_import", ["import somite", ""])
def test_fit_completes_in_a_child_forked_after_another_library_used_openmp(
    run_python, parent_import
):
    assert run_python(FORK_SCRIPT.format(parent_import=parent_import)) == "0"


def test_excessive_n_threads_gives_the_same_map(run_python):
    script = """
        import resource, numpy as np, somite
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        X = np.random.default_rng(0).random((20_000, 16))
        maps = [somite.SOM((20, 20), epochs=2, n_threads=n).fit(X) for n in (100_000, 1)]
        print(np.array_equal(maps[0].codebook_, maps[1].codebook_))
    """
    assert run_python(script, OPENBLAS_NUM_THREADS="1", MALLOC_ARENA_MAX="8") == "True"
