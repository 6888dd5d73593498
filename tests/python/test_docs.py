"""Runs the manual: each page's Python blocks and `$ somite` lines, in order, in one directory."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (somite (?:.*\\\n)*.*)", re.MULTILINE)
PAGES = [
    page
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def run_command(command):
    script = f'set -o pipefail; somite() {{ "$0" -m somite "$@"; }}; {command}'
    result = subprocess.run(["bash", "-c", script, sys.executable], capture_output=True, text=True)
    assert result.returncode == 0, f"{command}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if block[1] == "python":
            # Leading blank lines make a traceback show the page's line numbers.
            source = "\n" * text.count("\n", 0, block.start(2)) + block[2]
            exec(compile(source, page, "exec"), namespace)
        else:
            for command in COMMAND.findall(block[2]):
                run_command(command)
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
