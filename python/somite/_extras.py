"""Optional dependencies, imported on first use."""

import importlib
from typing import Any

# The install command names distributions, never `somite[extra]`: that name on PyPI could
# belong to another project.
_IO_DISTRIBUTIONS = "beautifulsoup4 clevercsv liac-arff openpyxl pyarrow"
_DISTRIBUTIONS = frozendict(
    arff=_IO_DISTRIBUTIONS,
    bs4=_IO_DISTRIBUTIONS,
    clevercsv=_IO_DISTRIBUTIONS,
    dask="'dask[array,dataframe,distributed]'",
    flowio="flowio flowutils",
    flowutils="flowio flowutils",
    matplotlib="matplotlib scipy",
    openpyxl=_IO_DISTRIBUTIONS,
    pandas="pandas",
    pyarrow=_IO_DISTRIBUTIONS,
    scipy="scipy",
    sklearn="scikit-learn",
    xarray="xarray",
)


def require(module: str) -> Any:
    """Import `module`, or raise an ImportError with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        message = f"this feature requires {package}, which could not be imported"
        if package in _DISTRIBUTIONS:
            message += f": pip install {_DISTRIBUTIONS[package]}"
        raise ImportError(message, name=package) from error
