"""Install commands name only this checkout or declared dependencies."""

import re
import shlex
import tomllib
from pathlib import Path

from somite._extras import _DISTRIBUTIONS

ROOT = Path(__file__).parents[2]


def test_require_suggests_only_declared_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {
        re.split("[<>=]", requirement)[0]
        for requirements in project["optional-dependencies"].values()
        for requirement in requirements
    }
    assert set(shlex.split(" ".join(_DISTRIBUTIONS.values()))) <= declared


def test_no_install_command_requests_somite_from_an_index():
    paths = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("python/**/*.py")]
    command = re.compile(r"""(pipx? install|uv add)\s+(-\S+\s+)*['"]?somite\b""")
    assert [path for path in paths if command.search(path.read_text(encoding="utf-8"))] == []
