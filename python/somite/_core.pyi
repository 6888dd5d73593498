"""The compiled core. `rows` is a 2-D array of numbers or a `Block`."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._data import Block

type _Rows = Block | NDArray[Any]
type _Floats = NDArray[np.float64]
type _Integers = NDArray[np.int64]

__version__: str

def build_info() -> dict[str, Any]: ...
def predict_plain(model: Model | None, X: object, n_threads: int | None, /) -> _Integers | None:
    """Predict, or return None unless there is a model and `X` is an ndarray that needs no work."""

def get_option_choices() -> dict[str, list[str]]:
    """The names of the values of each option that is an enum."""

def get_default_parameters() -> dict[str, Any]: ...

class AtomicFile:
    """Creates a temporary file with the suffix of `path`, which `commit` renames to `path`."""

    def __init__(self, path: str | os.PathLike[str]) -> None: ...
    @property
    def temporary_path(self) -> Path: ...
    def commit(self) -> None: ...
    def discard(self) -> None: ...

class Grid:
    def __init__(
        self, shape: tuple[int, int], kind: str = "rect", toroidal: bool = False
    ) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def kind(self) -> Literal["rect", "hex"]: ...
    @property
    def toroidal(self) -> bool: ...
    @property
    def units(self) -> int: ...
    @property
    def positions(self) -> _Floats:
        """`(units, 2)`: x and y."""
    @property
    def period(self) -> tuple[float, float]:
        """The width and height after which a torus repeats."""
    def distance(self, a: ArrayLike, b: ArrayLike) -> _Floats:
        """Between units, broadcast."""
    def adjacent(self, a: ArrayLike, b: ArrayLike) -> NDArray[np.bool_]:
        """Between units, broadcast."""
    def displacement(self, a: ArrayLike, b: ArrayLike, /) -> _Floats:
        """`(..., 2)`: the shortest vector from unit `a` to unit `b`, broadcast."""
    def units_within(self, unit: int, radius: float, /) -> _Integers:
        """In ascending order, `unit` included."""
    def edges(self) -> _Integers:
        """`(edges, 2)`: each adjacent pair once, with the lower unit first."""

class Tally:
    def __add__(self, other: Tally) -> Tally: ...
    def mean(self) -> float: ...

class Sums:
    def __init__(
        self,
        origin: ArrayLike = ...,
        values: ArrayLike = ...,
        weights: ArrayLike = ...,
        column_weights: ArrayLike | None = None,
        errors: ArrayLike = ...,
        rows: float = 0,
    ) -> None: ...
    @property
    def origin(self) -> _Floats: ...
    @property
    def values(self) -> _Floats: ...
    @property
    def weights(self) -> _Floats: ...
    @property
    def column_weights(self) -> _Floats | None: ...
    @property
    def errors(self) -> _Floats: ...
    @property
    def rows(self) -> float: ...
    def merge(self, other: Sums) -> Sums: ...
    def __add__(self, other: Sums) -> Sums: ...

class Survey:
    def __add__(self, other: Survey) -> Survey: ...

class Cluster:
    def __init__(
        self, survey: Callable[[int], Survey], accumulate: Callable[[Model], Sums]
    ) -> None: ...

class Model:
    """An immutable map. Methods that train return a new one."""

    def __init__(self, parameters: dict[str, Any]) -> None: ...
    @staticmethod
    def from_codebook(
        codebook: NDArray[Any], parameters: dict[str, Any], scale: ArrayLike | None
    ) -> Model: ...
    @staticmethod
    def load(path: str | os.PathLike[str]) -> Model: ...
    def save(self, path: str | os.PathLike[str], training_state: bool = False) -> None: ...
    def parameters(self) -> dict[str, Any]: ...
    def with_names(self, names: Sequence[str] | None) -> Model: ...
    def with_read_options(self, options: dict[str, str], /) -> Model: ...
    def normalize(self, rows: _Rows, /) -> _Floats:
        """The rows as the metric compares them, with 0 in masked columns."""
    def with_codebook(self, vectors: _Rows, /) -> Model:
        """A chain of `vectors` in this model's metric space."""
    def principal_axes(self) -> _Floats:
        """`(2, columns)`: of `codebook * scale`. An axis that it lacks is 0."""
    def tally_matches(self, distances: _Floats, units: _Integers, /) -> tuple[Tally, Tally]:
        """The quantization and topographic tallies of the result of `nearest` with `k >= 2`."""
    def for_queries(self) -> Model: ...
    def fit(
        self,
        source: Block | Iterable[Block] | Cluster,
        n_threads: int | None,
        progress: Callable[[float], None],
        callback: Callable[[Model, int], bool] | None,
        callback_every: int | None,
        resume: bool,
    ) -> Model: ...
    def partial_fit(self, rows: _Rows, half_life: float | None, n_threads: int | None) -> Model: ...
    def accumulate(self, rows: _Rows, n_threads: int | None = None) -> Sums: ...
    def update(self, sums: Sums, sigma: float, n_threads: int | None) -> Model: ...
    def survey(
        self, rows: _Rows, seed: int, parts: int, part: int, n_threads: int | None
    ) -> Survey: ...
    def predict(self, rows: _Rows, n_threads: int | None = None) -> _Integers: ...
    def transform(self, rows: _Rows, n_threads: int | None = None) -> _Floats: ...
    def nearest(
        self, rows: _Rows, k: int, n_threads: int | None = None
    ) -> tuple[_Floats, _Integers]: ...
    def distances(self, rows: _Rows, n_threads: int | None = None) -> _Floats: ...
    def quantize(self, rows: _Rows, n_threads: int | None = None) -> NDArray[Any]: ...
    def impute(self, rows: _Rows, n_threads: int | None = None) -> NDArray[Any]: ...
    def quantization_tally(self, rows: _Rows, n_threads: int | None = None) -> Tally: ...
    def topographic_tally(self, rows: _Rows, n_threads: int | None = None) -> Tally: ...
    def hits(self, rows: _Rows, n_threads: int | None = None) -> _Integers: ...
    def umatrix(self) -> _Floats: ...
    def unit_distance(self, a: ArrayLike, b: ArrayLike) -> _Floats:
        """The map's own distance between units' vectors, broadcast."""
    def influence(self, grid_distance: ArrayLike, sigma: ArrayLike) -> _Floats:
        """The neighbourhood function, broadcast."""
    @property
    def grid(self) -> Grid: ...
    @property
    def metric(self) -> str: ...
    @property
    def columns(self) -> int: ...
    @property
    def names(self) -> list[str] | None: ...
    @property
    def codebook(self) -> NDArray[Any]: ...
    @property
    def scale(self) -> _Floats: ...
    @property
    def history(self) -> _Floats:
        """`(epochs, 2)`: error and sigma."""
    @property
    def final_sigma(self) -> float: ...
    @property
    def unit_weights(self) -> _Floats | None:
        """`(units,)`: the batch rule's denominators, rounded as `save` stores them."""
    @property
    def read_options(self) -> dict[str, str]: ...
    @property
    def denormalized_codebook(self) -> _Floats:
        """The codebook in the data's units, also under cosine and correlation."""
    @property
    def sums(self) -> Sums | None:
        """A copy of the last epoch's sums."""
