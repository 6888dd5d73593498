"""Locates or builds the other version of somite for `--against`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from bench.cache import CACHE_DIRECTORY
from bench.session import ROOT


def resolve_build(name: str) -> Path:
    """Return the directory for PYTHONPATH that `name`, a directory or a git revision, refers to."""
    if Path(name, "somite", "__init__.py").is_file():
        return Path(name).resolve()
    command = "git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
    commit = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()
    if not commit:
        raise ValueError(f"{name} is not a git revision or a directory with a somite package")
    directory = CACHE_DIRECTORY / "builds" / f"{commit}-{sys.implementation.cache_tag}"
    if not directory.exists():
        _build_commit(commit, directory)
    return directory


def _build_commit(commit: str, output_directory: Path) -> None:
    print(f"Building {commit[:7]} into {output_directory}", file=sys.stderr)
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory.parent) as directory:
        archive, target = Path(directory, "source.tar.gz"), Path(directory, "target")
        git_archive = "git", "archive", "--prefix=source/", "--output", archive, commit
        subprocess.run(git_archive, cwd=ROOT, check=True)
        pip_install = sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"
        subprocess.run([*pip_install, "--target", target, archive], check=True)
        target.rename(output_directory)
