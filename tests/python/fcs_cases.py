"""Writes FCS files from the standard's layout, without the library that reads them."""

from pathlib import Path

import numpy as np

NAMES = ["Time", "FSC-A", "FL1-A", "FL2-A"]
MARKERS = {"$P3S": "CD4", "$P4S": "CD8"}
SPILLOVER = np.array([[1, 0.2], [0.05, 1]])
SPILLOVER_TEXT = "2,FL1-A,FL2-A,1,0.2,0.05,1"
DATA_START = 2048


def encode_fcs(data, names, keywords=None, version="3.1", end_error=0, is_last=True):
    """`data` is an array of float32, or `(bytes, row count)` in the layout of `keywords`."""
    data, row_count = data if isinstance(data, tuple) else (data.astype("<f4").tobytes(), len(data))
    end = DATA_START + len(data) - 1 + end_error
    fields = {"$BYTEORD": "1,2,3,4", "$DATATYPE": "F", "$MODE": "L", "$PAR": len(names)}
    fields |= {"$TOT": row_count, "$NEXTDATA": 0 if is_last else DATA_START + len(data)}
    if version != "2.0":
        fields |= {"$BEGINDATA": DATA_START, "$ENDDATA": end}
    for n, name in enumerate(names, 1):
        fields |= {f"$P{n}N": name, f"$P{n}B": 32, f"$P{n}E": "0,0", f"$P{n}R": 262144}
    pairs = (fields | (keywords or {})).items()
    text = ("|" + "".join(f"{key}|{value}|" for key, value in pairs if value is not None)).encode()
    offsets = "".join(f"{offset:8}" for offset in (58, 57 + len(text), DATA_START, end, 0, 0))
    return (f"FCS{version}    {offsets}".encode() + text).ljust(DATA_START) + data


def write_fcs(path, *arguments, **options):
    Path(path).write_bytes(encode_fcs(*arguments, **options))
    return path


def write_sample(path, row_counts=(60, 40), seed=0, keywords=None):
    """Write CD4 and CD8 cells with spillover. Returns the true values of the three features."""
    rng = np.random.default_rng(seed)
    centers = np.repeat([[6, 5, 0], [6, 0, 5]], row_counts, axis=0)
    expected = centers + rng.normal(0, 0.2, centers.shape)
    raw = 150 * np.sinh(expected)
    raw[:, 1:] = raw[:, 1:] @ SPILLOVER
    keywords = MARKERS | {"$SPILLOVER": SPILLOVER_TEXT} | (keywords or {})
    write_fcs(path, np.column_stack([np.arange(len(raw)), raw]), NAMES, keywords)
    return expected
