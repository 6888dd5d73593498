"""Arrays of PyTorch, CuPy and JAX on a real card. Without one, these tests are skipped."""

import _thread
import gc
import importlib
import multiprocessing
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import somite

if somite.build_info()["cuda"] in ("not built", "no driver", "no device"):
    pytest.skip("there is no CUDA device", allow_module_level=True)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
torch, cupy, jax = map(importlib.import_module, ("torch", "cupy", "jax"))

X = 10 * np.random.default_rng(0).random((20_000, 24), np.float32)
UPLOADERS = [lambda rows: torch.from_numpy(rows).cuda(), cupy.asarray, jax.device_put]
SLEEP_CYCLES = 200_000_000


@pytest.fixture
def som():
    return somite.SOM((9, 11), epochs=3).fit(X)


@pytest.mark.parametrize("upload", UPLOADERS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.uint8, np.int32, bool])
def test_predict_reads_each_type_and_layout(som, upload, dtype):
    wide = np.repeat(X, 2, axis=1).astype(dtype)
    with jax.enable_x64(True):
        for rows, select in (
            (wide, lambda rows: rows[:, ::2]),
            (wide, lambda rows: rows[3::5, 1:25]),
            (wide[:, :24].copy(), lambda rows: rows[1:]),
            (wide[:, :24].T.copy(), lambda rows: rows.T),
            (wide, lambda rows: rows[:0, :24]),
        ):
            np.testing.assert_array_equal(
                som.predict(select(upload(rows))), som.predict(select(rows))
            )


def test_predict_reads_special_views(som):
    tensor = torch.from_numpy(X).cuda()
    for view in tensor.bfloat16(), tensor.clone().requires_grad_(), tensor[:1].expand(50, -1):
        expected = som.predict(view.detach().float().cpu().numpy())
        np.testing.assert_array_equal(som.predict(view), expected)
    np.testing.assert_array_equal(som.predict(cupy.asarray(X)[::-1]), som.predict(X[::-1]))


@pytest.mark.parametrize("upload", UPLOADERS)
def test_fit_and_queries_equal_those_of_host_rows(upload):
    rows, weights = upload(X), X[:, 0].copy()
    som = somite.SOM((9, 11)).fit(rows, sample_weight=upload(weights))
    expected = somite.SOM((9, 11), device="cuda").fit(X, sample_weight=weights)
    np.testing.assert_array_equal(som.codebook_, expected.codebook_)
    for method in som.nearest, som.quantize, som.hits, som.topographic_error, som.means:
        np.testing.assert_array_equal(method(rows), method(X))


@pytest.mark.parametrize("upload", UPLOADERS)
def test_chunks_train_on_the_card_that_holds_them(upload):
    chunks = [X + offset for offset in range(8)]
    som = somite.SOM((9, 11)).fit(somite.Chunks(lambda: map(upload, chunks)))
    expected = somite.SOM((9, 11), device="cuda").fit(somite.Chunks(lambda: chunks))
    np.testing.assert_array_equal(som.codebook_, expected.codebook_)


@pytest.mark.parametrize("create_stream", [torch.cuda.default_stream, torch.cuda.Stream])
def test_predict_waits_for_the_torch_stream(som, create_stream):
    source, rows = torch.from_numpy(X).cuda(), torch.zeros(X.shape, device="cuda")
    expected = som.predict(source)
    with torch.cuda.stream(create_stream()):
        torch.cuda._sleep(SLEEP_CYCLES)
        np.testing.assert_array_equal(som.predict(rows.copy_(source)), expected)


def test_predict_waits_for_the_cupy_stream(som):
    source, rows = cupy.asarray(X), cupy.zeros_like(X)
    expected = som.predict(source)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(SLEEP_CYCLES)
        rows[:] = source
        np.testing.assert_array_equal(som.predict(rows), expected)


def test_predict_waits_for_jax(som):
    increment = jax.jit(lambda rows, count: jax.lax.fori_loop(0, count, lambda _, x: x + 1, rows))
    rows = jax.device_put(np.floor(X) - 5000)
    np.testing.assert_array_equal(som.predict(increment(rows, 5000)), som.predict(np.floor(X)))


def test_the_tensor_is_released_after_a_call_and_after_an_error(som):
    gc.collect()
    allocated_bytes = torch.cuda.memory_allocated()
    som.fit(torch.from_numpy(X).cuda()).predict(torch.from_numpy(X).cuda())
    rows = torch.from_numpy(X).cuda()
    rows[77, 5] = np.inf
    for method in som.fit, som.predict:
        with pytest.raises(ValueError, match="row 77, column 5"):
            method(rows)
    del rows
    assert torch.cuda.memory_allocated() == allocated_bytes


def test_exhausted_memory_streams_rows_or_raises_and_keeps_the_map(som):
    rows = np.tile(X, (1000, 1))  # 1.9 GB
    options = {"shape": (4, 4), "epochs": 2, "subsample": False, "device": "cuda"}
    expected = somite.SOM(**options).fit(rows).codebook_
    before = som.codebook_.copy()
    with pytest.raises(ValueError, match="infinite"):  # An error frees the cached memory.
        som.set_params(device="cuda").predict(np.full((9, 24), np.inf))
    blocks = [cupy.cuda.Memory(cupy.cuda.runtime.memGetInfo()[0] - (3 << 29))]
    np.testing.assert_allclose(somite.SOM(**options).fit(rows).codebook_, expected, rtol=1e-6)
    blocks.append(cupy.cuda.Memory(cupy.cuda.runtime.memGetInfo()[0] - (16 << 20)))
    with pytest.raises(RuntimeError, match="out of memory"):
        som.set_params(shape=(3000, 3000)).fit(X)
    del blocks
    np.testing.assert_array_equal(som.codebook_, before)
    np.testing.assert_array_equal(som.predict(X), som.set_params(device="cpu").predict(X))


def test_an_interrupt_keeps_the_map(som):
    expected, rows = som.predict(X), cupy.asarray(X)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        som.set_params(epochs=1_000_000).fit(rows)
    np.testing.assert_array_equal(som.predict(rows), expected)


def test_build_info_allows_a_later_fork():
    script = """if True:
        import os, somite
        print(somite.build_info()["cuda"], flush=True)
        if os.fork() == 0:
            print(somite.SOM((1, 1), device="cuda").fit([[0.0], [1.0]]).codebook_.item())
    """
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == [torch.cuda.get_device_name(), "0.5"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_raises_and_a_spawned_one_uses_the_card(som):
    expected = som.set_params(device="cuda").predict(X)
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(RuntimeError, match="forked"),
    ):
        pool.apply(som.predict, (X,))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(som.predict, (X,)), expected)


def test_a_process_forked_after_pytorch_started_cuda_raises():
    script = """if True:
        import os, somite, torch
        torch.zeros(1, device="cuda")
        if os.fork() == 0:
            somite.SOM((1, 1), device="cuda").fit([[0.0], [1.0]])
        os.wait()
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "forked after CUDA started" in result.stderr
