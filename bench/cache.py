"""The cache of data sets, builds and environments."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "somite-bench"
# Its Python is 3.14, so the modules that run there cannot use newer syntax.
TORCH_PYTHON = CACHE_DIRECTORY / "torch" / "bin" / "python"


def find_torch_site_packages() -> list[str]:
    return [str(path) for path in TORCH_PYTHON.parents[1].glob("lib/python*/site-packages")]


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path and rename it on success, so that `path` is never incomplete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"partial-{os.getpid()}-{path.name}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
