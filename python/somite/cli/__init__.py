"""The `somite` command."""

import errno
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
lazy import tempfile

from somite.cli._arguments import build_parser
from somite.cli._summary import escape_control_characters, print_summary
lazy from somite.cli._commands import COMMANDS
lazy from somite.io._options import OptionError
lazy from somite.io._table import expand_paths

__all__ = ["main"]

_SIGNAL_EXIT_BASE = 128
_SIGPIPE = 13  # Windows has no such signal, but gets the same exit code.
_TERMINATION_SIGNALS = [n for n in signal.Signals if n.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. A usage error exits with 2, as argparse does."""
    arguments = build_parser().parse_args(argv)
    try:
        if getattr(arguments, "data", None):  # Windows leaves globs to the program.
            arguments.data = expand_paths(arguments.data)
        with _unwind_on_termination():
            summary = COMMANDS[arguments.command](arguments)
        if arguments.quiet and not arguments.json:
            # The table that `describe` prints is its result, not a summary.
            is_result = arguments.command == "describe" and "profile" in summary
            summary = {"profile": summary["profile"]} if is_result else {}
        if summary:
            is_stdout_used = getattr(arguments, "output", None) == "-"
            print_summary(summary, arguments.json, sys.stderr if is_stdout_used else sys.stdout)
    except KeyboardInterrupt:
        print("somite: interrupted", file=sys.stderr)
        return _SIGNAL_EXIT_BASE + signal.SIGINT
    except BrokenPipeError:
        # Python flushes standard output once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _SIGNAL_EXIT_BASE + _SIGPIPE
    except (
        ValueError,
        TypeError,
        OverflowError,
        OSError,
        ImportError,
        MemoryError,
        RuntimeError,
    ) as error:
        print(f"somite: error: {escape_control_characters(_format_error(error))}", file=sys.stderr)
        return 1
    return 0


@contextmanager
def _unwind_on_termination() -> Iterator[None]:
    """On a termination signal, unwind the stack to delete temporary files, then end by it."""
    received: list[int] = []

    def raise_system_exit(number: int, _: object) -> None:
        if not received:  # A second signal must not interrupt the cleanup.
            received.append(number)
            raise SystemExit(_SIGNAL_EXIT_BASE + number)

    numbers = [n for n in _TERMINATION_SIGNALS if signal.getsignal(n) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    try:
        for number in numbers:
            signal.signal(number, raise_system_exit)
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def _format_error(error: Exception) -> str:
    if isinstance(error, OptionError):
        return error.format_message("--{}")
    if isinstance(error, MemoryError):
        return "out of memory"
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    # Errors on outputs have a filename, so this write was to a reader's temporary file.
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"a temporary file in {tempfile.gettempdir()}: {error.strerror} (see TMPDIR)"
    return error.strerror
