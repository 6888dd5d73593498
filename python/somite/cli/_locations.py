"""The paths of the C and C++ library that the package contains."""

import sys
from pathlib import Path

from somite import _core


def get_library_locations() -> dict[str, tuple[str, Path]]:
    """Return, for each flag, its description and its path."""
    # In an editable install, only the compiled files are in this directory.
    directory = Path(_core.__file__).parent
    abi_version = ".".join(_core.__version__.split(".")[:2])
    file_names = {"win32": "somite.dll", "darwin": f"libsomite.{abi_version}.dylib"}
    file_name = file_names.get(sys.platform, f"libsomite.so.{abi_version}")
    return {
        "--cmake-dir": ("the directory of the CMake package", directory / "cmake"),
        "--include-dir": ("the directory of the C and C++ headers", directory / "include"),
        "--library-path": ("the path of the shared library", directory / file_name),
    }
