"""A call of a core method with every argument bound except the rows."""

from typing import Any

from .._core import Model
from ._block import Block


class Call:
    """A core model's method and its arguments. It can be pickled and sent to a Dask worker."""

    __slots__ = ("arguments", "device", "method", "model", "n_threads")

    def __init__(self, model: Model, method: str, n_threads: int | None, *arguments: int) -> None:
        self.model = model
        self.device = model.device  # A pickled model has none.
        self.method = method
        self.n_threads = n_threads
        self.arguments = arguments

    def __call__(self, block: Block, *extra_arguments: int) -> Any:
        method = getattr(self.model.with_device(self.device), self.method)
        return method(block, *self.arguments, *extra_arguments, self.n_threads)
