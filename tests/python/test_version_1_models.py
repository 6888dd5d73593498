"""Files that release 0.1.0 saved give the answers that it gave, which are in v1-results.npz."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import somite

MODELS = Path(__file__).parents[1] / "cpp" / "models"
RESULTS = dict(np.load(MODELS / "v1-results.npz"))
ROWS = RESULTS["rows"]


@pytest.fixture(params=["version 1", "saved again"])
def load_model(request, tmp_path):
    def load(name):
        som = somite.load(MODELS / f"v1-{name}.som")
        if request.param == "version 1":
            return som
        som.save(tmp_path / "map.som", training_state=True)
        return somite.load(tmp_path / "map.som")

    return load


@pytest.mark.parametrize("name", ["correlation-batch", "correlation-online"])
def test_weighted_correlation_keeps_its_winners_and_updates(load_model, name):
    som = load_model(name)
    assert_array_equal(som.predict(ROWS), RESULTS[f"{name}-distances"].argmin(1))
    assert_allclose(som.distances(ROWS), RESULTS[f"{name}-distances"], atol=1e-12)
    assert_allclose(som.partial_fit(ROWS).codebook_, RESULTS[f"{name}-updated"], atol=1e-6)


@pytest.mark.parametrize("name", ["gaussian", "bubble", "online", "correlation"])
def test_checkpoint_resumes_on_its_original_schedule(load_model, name):
    som = load_model(f"checkpoint-{name}").fit(ROWS, resume=True)
    assert_allclose(som.history_["sigma"], RESULTS[f"checkpoint-{name}-sigma"])
    assert_allclose(som.codebook_, RESULTS[f"checkpoint-{name}-codebook"], atol=1e-6)
