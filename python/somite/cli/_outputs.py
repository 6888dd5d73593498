"""Output paths: checked before any work starts, and written completely or not at all."""

import gzip
import os
import re
import shutil
import stat
import sys
import tempfile
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from somite._atomic import add_path_to_errors, write_atomically

#: For each kind of output, a pattern that its content has and a user's data file has not.
#: In a Parquet file it is the Thrift encoding of a metadata key and its value.
_SIGNATURES = frozendict(
    {
        "model": rb'\A.{8}\{"__metadata__":\{"format":"somite"',
        # Version 0.1.0 wrote a constant title and no generator.
        "report": (
            rb"\A<!doctype html>.{0,2000}"
            rb'(?:<meta name="generator" content="somite[ "]|<title>Map report</title>)'
        ),
        "table of mapped rows": (
            rb"([,\t])((?:som_)*)unit\1\2row\1\2col\1\2distance"
            rb"(?:\1\2(?:cluster|cluster_name|outlier))*\r?\n"
            rb"|\APAR1.*\x06somite\x18.table of mapped rows"
        ),
        "table of cluster profiles": (
            rb"\Acluster([,\t])row_count\1column\1level\1value\1overall\1effect_size"
            rb"(?:\1cluster_name)?\r?\n"
            rb"|\APAR1.*\x06somite\x18.table of cluster profiles"
        ),
        "table of groups": (
            rb"\A[^\n]*([,\t])cluster\1(?:cluster_name\1)?row_count\1fraction\1\"?median_"
            rb"|\APAR1.*\x06somite\x18.table of groups"
        ),
        ".bm file": rb"\A%\d+ \d+\n%\d+\n\S+ \d+ \d+\n.*% somite \{",
        ".cod file": rb"\A\d+ (?:hexa|rect) \d+ \d+ \w+\n(?:#n [^\n]*\n)?# somite \{",
        ".wts file": rb"\A%\d+ \d+(?: 1)?\n%\d+\n.*% somite \{",
        ".umx file": rb"\A%\d+ \d+\n[^%].*% somite \{",
        ".npy file": rb"\A\x93NUMPY.*% somite \{",
        "scaled data file": rb"\A\d+\n#n [^\n]*\n# scaled by somite\n|\n% somite_key\t",
        "figure": rb"\A\x89PNG.*Software\0somite",
    }
)
#: Extensions of formats that no table is written in. An unknown one, as from `mktemp`, is CSV.
UNSUPPORTED_TABLE_SUFFIXES = frozenset(
    {".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml", ".html", ".htm", ".md", ".pdf", ".png"}
    | {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".db", ".sqlite", ".duckdb", ".sql", ".svg"}
    | {".npy", ".npz", ".pkl", ".pickle", ".h5", ".hdf5", ".nc", ".mat", ".rds", ".dta", ".sav"}
    | {".feather", ".arrow", ".orc", ".avro", ".pq", ".arff", ".tab", ".svm", ".libsvm"}
    | {".som", ".cod", ".wts", ".umx", ".lrn", ".zip", ".bz2", ".xz", ".zst", ".7z", ".tar"}
)
# Enough for the header or the metadata line of a table with a million columns.
_SAMPLE_BYTES = 1 << 24


class TableFormat(NamedTuple):
    #: In lowercase, without ".gz".
    suffix: str
    is_gzipped: bool
    separator: str


def parse_table_format(name: str) -> TableFormat:
    """Return the format that an output's name selects."""
    is_gzipped = name.lower().endswith(".gz")
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if suffix == ".parquet" and is_gzipped:
        raise ValueError(f"a Parquet file is already compressed; remove .gz from {name}")
    return TableFormat(suffix, is_gzipped, "\t" if suffix == ".tsv" else ",")


def check_outputs(outputs: Sequence[tuple[str | None, str]], inputs: Sequence[str | None]) -> None:
    """Raise ValueError unless each `(path, kind)` is new or replaces an output of that kind."""
    if inputs.count("-") > 1:
        raise ValueError("only one input can come from a pipe")
    input_ids = {_get_file_id(name) for name in inputs if name is not None}
    real_paths: set[str] = set()
    for name, kind in outputs:
        if name is None:
            continue
        real_path = name if name == "-" else os.path.realpath(name)
        if real_path in real_paths:
            raise ValueError(f"{name} is named for two outputs")
        real_paths.add(real_path)
        if name == "-":
            continue
        if Path(real_path).is_dir():
            raise ValueError(f"cannot write {name}: it is a directory")
        if not Path(real_path).parent.is_dir():
            raise ValueError(f"cannot write {name}: its directory does not exist")
        if (file_id := _get_file_id(name)) is None:
            continue
        if file_id in input_ids:
            raise ValueError(f"{name} is an input, and will not be overwritten")
        if not _is_replaceable(Path(name), kind):
            raise ValueError(
                f"{name} exists and is not a {kind} that somite wrote; "
                "delete it or name another output"
            )


def _get_file_id(name: str) -> tuple[int, int] | None:
    """Return the device and inode of a regular file, which may be standard input."""
    with suppress(OSError):
        status = os.fstat(sys.stdin.fileno()) if name == "-" else Path(name).stat()
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _is_replaceable(path: Path, kind: str) -> bool:
    """Return whether the file is empty, as `mktemp` leaves it, or has the signature of `kind`."""
    with path.open("rb") as stream:
        sample = stream.read(_SAMPLE_BYTES)
        if sample.startswith((b"\x93NUMPY", b"PAR1", b"%")):  # Their signatures follow the data.
            stream.seek(max(stream.tell(), path.stat().st_size - _SAMPLE_BYTES))
            sample += stream.read()
    if sample.startswith(b"\x1f\x8b"):
        with suppress(OSError, EOFError, zlib.error), gzip.open(path) as decompressed:
            sample = decompressed.read(_SAMPLE_BYTES)
            if sample.startswith(b"%"):
                blocks = iter(lambda: decompressed.read(_SAMPLE_BYTES), b"")
                sample += b"".join(deque(blocks, maxlen=2))
    return not sample or re.search(_SIGNATURES[kind], sample, re.DOTALL) is not None


@contextmanager
def stage_output(name: str) -> Iterator[Path]:
    """Yield a temporary path. On success it replaces `name`, or is copied to a pipe or device."""
    if name != "-" and (Path(name).is_file() or not Path(name).exists()):
        with write_atomically(name) as temporary:
            yield temporary
        return
    with tempfile.TemporaryDirectory(prefix="somite-") as directory:
        temporary = Path(directory, f"output{Path(name).suffix}")
        with add_path_to_errors(temporary):
            yield temporary
        with (
            temporary.open("rb") as source,
            add_path_to_errors("standard output" if name == "-" else name),
            nullcontext(sys.stdout.buffer) if name == "-" else Path(name).open("wb") as target,
        ):
            shutil.copyfileobj(source, target)
            target.flush()
