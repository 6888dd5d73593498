import numpy as np
import pytest
from samples import generate_manifold, split_into_chunks

import somite


@pytest.mark.parametrize("chunked", [False, True])
def test_subsampling_sorted_rows_matches_quality_of_full_epochs(chunked):
    X = generate_manifold(400_000, 4).astype(np.float32)
    X = X[np.argsort(X[:, 0])]
    sampled = somite.SOM((12, 12)).fit(split_into_chunks(X, 30_000) if chunked else X)
    full = somite.SOM((12, 12), subsample=False).fit(X)
    assert sampled.quantization_error(X) < 1.03 * full.quantization_error(X)
    assert sampled.topographic_error(X) < full.topographic_error(X) + 0.02


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("chunked", [False, True])
def test_subsampling_keeps_units_for_rare_distant_group(seed, chunked):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((300_000, 6), np.float32)
    X[-300:] += 20
    sampled = somite.SOM((12, 12), random_state=seed).fit(
        split_into_chunks(X, 50_000) if chunked else X
    )
    full = somite.SOM((12, 12), subsample=False, epochs=10).fit(X)
    assert sampled.quantization_error(X[-300:]) < 1.5 * full.quantization_error(X[-300:])


def test_subsampling_keeps_rare_high_weight_rows(rng):
    X = rng.random((200_000, 2), np.float32)
    weights = np.ones(len(X))
    high_weight_rows = np.flatnonzero(X.max(1) < 0.2)[:40]
    weights[high_weight_rows] = 20_000
    errors = [
        somite.SOM((10, 10), subsample=subsample)
        .fit(X, sample_weight=weights)
        .quantization_error(X, weights)
        for subsample in (True, False)
    ]
    assert errors[0] < 1.1 * errors[1]


def test_last_epoch_reads_every_row_once(rng):
    X = rng.random((150_000, 2), np.float32)
    assert somite.SOM((5, 5)).fit(X)._model.sums.weights.sum() == len(X)
