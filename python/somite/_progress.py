"""The progress bar of a long fit."""

import sys
import time

_DELAY_SECONDS = 1.0
_BAR_WIDTH = 30


class ProgressBar:
    """A line on standard error. The core calls it with the completed fraction of the work."""

    def __init__(self, verbose: bool | str) -> None:
        if verbose not in ("auto", True, False):
            raise ValueError(f"verbose must be 'auto', True or False, not {verbose!r}")
        self._verbose = verbose
        self._start_time = time.monotonic()
        self._is_drawn = False

    def __call__(self, fraction: float) -> None:
        if self._is_enabled():
            self._draw(fraction)

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None and (
            self._is_drawn or (self._verbose != "auto" and self._is_enabled())
        ):
            self._draw(1.0)
        if self._is_drawn:
            print(file=sys.stderr, flush=True)

    def _is_enabled(self) -> bool:
        if not self._verbose or sys.stderr is None:
            return False
        if self._verbose != "auto":
            return True
        is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
        return is_interactive and time.monotonic() - self._start_time > _DELAY_SECONDS

    def _draw(self, fraction: float) -> None:
        bar = "#" * round(fraction * _BAR_WIDTH)
        elapsed = time.monotonic() - self._start_time
        line = f"\rTraining [{bar:-<{_BAR_WIDTH}}] {fraction:4.0%} {elapsed:5.1f} s"
        print(line, end="", file=sys.stderr, flush=True)
        self._is_drawn = True
