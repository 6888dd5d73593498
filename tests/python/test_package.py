import inspect
import re
import sys

import pytest

import somite
from somite import _core
from somite._extras import require


def test_fit_predict_and_save_import_only_numpy(run_python):
    script = """
        import sys, numpy as np
        before = set(sys.modules)
        import somite
        somite.SOM(verbose=True).fit(np.eye(4)).save("map.som")
        somite.load("map.som").predict([[1, 2, 3, 4]])
        new = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*sorted(new - sys.stdlib_module_names - {"numpy"}))
    """
    assert run_python(script) == "somite"


def test_missing_extra_error_names_distribution(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.array", None)
    with pytest.raises(ImportError, match=r"pip install 'dask\["):
        require("dask.array")


def test_unknown_attribute_raises_attribute_error():
    assert not hasattr(somite, "plots")
    assert {"plot", "metrics", "io", "sklearn", "report"} <= set(dir(somite))


def test_build_info_reports_instruction_set_threads_and_compiler():
    info = somite.build_info()
    assert info["simd"] in {"sse2", "avx2", "avx512", "avx512vnni", "amx", "neon", "dotprod"}
    assert info["threads"] >= 1
    assert info["compiler"]
    assert info["openmp"] or info["threads"] == 1


def test_signature_and_docstring_list_every_parameter():
    names = list(inspect.signature(somite.SOM).parameters)
    assert names == list(somite.SOM().get_params())
    assert all(f"\n{name} : " in inspect.getdoc(somite.SOM) for name in names)


def test_parameters_and_their_docstring_match_the_core_option_table():
    assert somite.SOM().get_params() == _core.get_default_parameters() | {
        "verbose": "auto",
        "device": None,
        "categorical": None,
    }
    types = dict(re.findall(r"^(\w+) : (.*)", inspect.getdoc(somite.SOM), re.MULTILINE))
    for name, choices in _core.get_option_choices().items():
        documented = re.findall(r'"(\w+)"', types[name].partition("}")[0])
        # Python spells these two as `scale=None` and as an array or a map for `init`.
        assert set(documented) == set(choices) - {"scale": {"none"}, "init": {"given"}}.get(
            name, set()
        )
    for name, default in somite.SOM().get_params().items():
        expected = "optional" if default is None else f"default {default!r}".replace("'", '"')
        assert types[name].endswith(expected)


@pytest.mark.parametrize("module_name", ["", "io", "metrics", "plot", "sklearn"])
def test_every_public_callable_has_a_signature_and_a_docstring(module_name):
    module = getattr(somite, module_name, somite)
    callables = [getattr(module, name) for name in module.__all__] + [somite.report]
    for owner in filter(inspect.isclass, list(callables)):
        members = inspect.getmembers(owner, inspect.isroutine)
        callables += [member for name, member in members if not name.startswith("_")]
    for function in filter(callable, callables):
        # pybind11 puts signatures in docstrings, and an exception class has none.
        is_python = re.match(r"somite(?!\._core)", getattr(function, "__module__", None) or "")
        if is_python and function is not somite.NotFittedError:
            assert inspect.signature(function) is not None
            assert inspect.getdoc(function), function


def test_set_params_rejects_unknown_name_without_side_effects():
    som = somite.SOM()
    with pytest.raises(ValueError, match="'radius'"):
        som.set_params(epochs=3, radius=2)
    assert som.epochs is None
