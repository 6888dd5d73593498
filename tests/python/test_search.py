import numpy as np
import pytest
import reference
import search_cases
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import somite

X86 = ["sse2", "avx2", "avx512", "avx512vnni", "amx"]


@pytest.mark.parametrize("case", search_cases.CASES)
def test_winners_match_brute_force(case, rng):
    case(rng)


@pytest.mark.parametrize("simd", X86[:-1])
def test_lower_instruction_sets_match_brute_force(run_python, simd):
    best = somite.build_info()["simd"]
    if best not in X86 or X86.index(simd) >= X86.index(best):
        pytest.skip(f"{simd} is not below {best}")
    script = """
        import numpy as np, search_cases, somite, test_online_rule
        for case in search_cases.CASES:
            case(np.random.default_rng(1))
        for columns in (3, 33, 800):
            test_online_rule.test_online_matches_reference_for_every_column_count(columns, "f4")
        print(somite.build_info()["simd"])
    """
    assert run_python(script, SOMITE_SIMD=simd, OMP_NUM_THREADS="1") == simd


@given(st.data(), st.integers(1, 20), st.sampled_from(["euclidean", "manhattan", "chebyshev"]))
def test_winners_match_brute_force_for_arbitrary_float32_values(data, columns, metric):
    numbers = st.floats(allow_nan=False, allow_infinity=False, width=32)
    X = data.draw(arrays(np.float32, (data.draw(st.integers(1, 30)), columns), elements=numbers))
    W = data.draw(arrays(np.float32, (3, data.draw(st.integers(1, 9)), columns), elements=numbers))
    search_cases.assert_exact_search(X, W, metric)


@pytest.mark.parametrize("metric", reference.METRICS)
def test_nearest_ranks_all_units(rng, metric):
    X, W = rng.normal(size=(30, 6)), rng.normal(size=(5, 9, 6))
    units = somite.SOM.from_codebook(W, metric=metric).nearest(X, 45)[1]
    np.testing.assert_array_equal(units, reference.compute_distances(X, W, metric).argsort(1))


def test_integers_beyond_float32_precision_are_read_exactly():
    W = np.array([[[2**40], [2**40 + 1], [2**40 + 2]]])
    assert somite.SOM.from_codebook(W).predict(W[0, ::-1]).tolist() == [2, 1, 0]


def test_float64_rows_are_not_rounded_to_codebook_precision():
    som = somite.SOM.from_codebook(np.array([[[0], [2]]], np.float32))
    assert som.predict(np.array([[1 - 1e-12], [1], [1 + 1e-12]])).tolist() == [0, 0, 1]


@pytest.mark.parametrize(("metric", "row"), [("cosine", 0.0), ("correlation", 0.1)])
def test_zero_norm_row_has_distance_one_to_every_unit(rng, metric, row):
    som = somite.SOM.from_codebook(rng.normal(size=(3, 4, 7)), metric=metric)
    assert (som.distances(np.full((2, 7), row)) == 1).all()
    assert som.predict(np.full((2, 7), row)).tolist() == [0, 0]
