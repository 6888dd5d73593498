"""The events of an FCS file, in chunks of rows.

flowio parses the header and the keywords. The events are decoded here, because flowio holds all of
them in memory and rejects 24-bit integers.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from somite._extras import require
from somite.io._source import Source

_CHUNK_VALUES = 1_000_000
_BYTE_COUNTS = frozendict(I=range(1, 9), F=(4,), D=(8,))
_TRUNCATED = "the file is truncated: it ends before its last event"


class _OffsetStream:
    """Reads a blank offset of the header as 0. FACSDiva leaves those of a large file blank."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def read(self, size: int) -> bytes:
        data = self._stream.read(max(size, 0))
        return b"0" * 8 if data == b" " * 8 else data


@cache
def _create_parser_class() -> Any:
    """Return flowio's parser, with support for empty values, which the standard forbids.

    flowio reads the two delimiters around one as text, and so prefixes the next key with its key.
    """

    def set_attribute(parser: Any, name: str, value: Any) -> None:
        if name == "text":
            value = {re.split(r"[\x00-\x1f|/\\*!]", key)[-1]: value[key] for key in value} | value
        object.__setattr__(parser, name, value)

    return type("FlowData", (require("flowio").FlowData,), {"__setattr__": set_attribute})


class Events:
    """One data set of a file, which starts at the byte `offset`."""

    def __init__(self, source: Source, offset: int) -> None:
        self._source = source
        with source.open_binary() as stream:
            parsed = _create_parser_class()(
                _OffsetStream(stream),
                ignore_offset_discrepancy=True,
                only_text=True,
                nextdata_offset=offset,
            )
        #: In lowercase, and without "$".
        self.keywords: dict[str, str] = parsed.text
        self.version: str = parsed.version
        self.row_count: int = parsed.event_count
        self.names = [name.strip() for name in parsed.pnn_labels]
        #: Empty if absent. Some instruments repeat the channel's name instead.
        self.markers = [
            "" if marker.strip() == name else marker.strip()
            for marker, name in zip(parsed.pns_labels, self.names, strict=True)
        ]
        if sorted(parsed.channels) != list(range(1, parsed.channel_count + 1)) or not self.names:
            raise ValueError(f"$PAR is {parsed.channel_count}, but the channels are {self.names}")
        self._channels = [parsed.channels[number] for number in sorted(parsed.channels)]
        self._read_layout()
        self._start = offset + self._find_start(parsed.header)
        if self._start + self.row_count * self._row_size > parsed.file_size:
            raise ValueError(_TRUNCATED)

    def _read_layout(self) -> None:
        keywords = self.keywords
        if keywords.get("mode", "L").strip().upper() != "L":
            raise ValueError(f"$MODE is {keywords['mode']}: the file has histograms, not events")
        order = [int(position) for position in keywords["byteord"].split(",")]
        if order not in (sorted(order), sorted(order, reverse=True)):
            raise ValueError(f"the byte order {keywords['byteord']} is not supported")
        self._byte_order = "<" if order[0] == 1 else ">"
        self._types: list[tuple[str, int]] = []
        for number, name in enumerate(self.names, 1):
            kind = keywords.get(f"p{number}datatype", keywords["datatype"]).strip().upper()
            bits = keywords[f"p{number}b"].strip()
            if bits not in [str(8 * size) for size in _BYTE_COUNTS.get(kind, ())]:
                raise ValueError(f"channel {name} has the unsupported type {kind} of {bits} bits")
            self._types.append((kind, int(bits) // 8))
        self._row_size = sum(size for _, size in self._types)
        is_wide = any(
            kind == "D" or (kind == "I" and channel["pnr"] > 1 << 24)
            for (kind, _), channel in zip(self._types, self._channels, strict=True)
        )
        self.dtype = np.dtype(np.float64 if is_wide else np.float32)

    def _find_start(self, header: dict[str, int]) -> int:
        """Return the start of the segment, in the keywords or the header, that fits the events."""
        segments = [(header["data_start"], header["data_stop"])]
        if self.version != "2.0":
            segments.insert(0, (int(self.keywords["begindata"]), int(self.keywords["enddata"])))
        size = self.row_count * self._row_size
        for start, end in segments:
            # Some instruments, such as the MACSQuant, write an end that is off by one.
            if (start > 0 or size == 0) and -1 <= end + 1 - start - size < max(self._row_size, 2):
                return start
        start, end = segments[0]
        raise ValueError(
            f"$TOT is {self.row_count:,} events of {self._row_size} bytes, but the data segment "
            f"has {end + 1 - start:,} bytes"
        )

    def get_factors(self) -> NDArray[np.float64]:
        """Return the multipliers that undo each channel's gain, and give time in seconds."""
        factors = np.array(
            [1 if c["pne"][0] else 1 / (c["png"] or 1) for c in self._channels], float
        )
        is_time = [name.lower() == "time" for name in self.names]
        factors[is_time] = float(self.keywords.get("timestep", "").strip() or 1)
        return factors

    def iter_chunks(self) -> Iterator[NDArray[np.floating]]:
        """Yield all channels on a linear scale. The chunks depend only on the file's shape."""
        step = max(1, _CHUNK_VALUES // len(self.names))
        with self._source.open_binary() as stream:
            stream.seek(self._start)
            for start in range(0, self.row_count, step):
                row_count = min(step, self.row_count - start)
                data = np.frombuffer(stream.read(row_count * self._row_size), np.uint8)
                if len(data) < row_count * self._row_size:
                    raise ValueError(_TRUNCATED)
                yield self._decode_rows(data.reshape(row_count, -1))

    def _decode_rows(self, data: NDArray[np.uint8]) -> NDArray[np.floating]:
        if set(self._types) == {("F", 4)}:
            return data.view(f"{self._byte_order}f4").astype(self.dtype, copy=False)
        values = np.empty((len(self.names), len(data)), self.dtype)
        end = 0
        for column, (kind, size), channel in zip(values, self._types, self._channels, strict=True):
            cells = data[:, end : (end := end + size)]
            if kind != "I":
                column[:] = cells.view(f"{self._byte_order}f{size}")[:, 0]
                continue
            padded = np.zeros((len(data), 8), np.uint8)
            padded[:, :size] = cells if self._byte_order == "<" else cells[:, ::-1]
            # The bits above the channel's range are flags.
            bit_count = min((int(channel["pnr"]) - 1).bit_length(), 64)
            column[:] = padded.view("<u8")[:, 0] & (1 << bit_count) - 1
            decades, minimum = channel["pne"]
            if decades > 0:
                column[:] = minimum * 10 ** (column * (decades / channel["pnr"]))
        return values.T


def read_data_sets(source: Source) -> list[Events]:
    """Return the data sets of a file. Most files have one."""
    parsing_error = require("flowio.exceptions").FCSParsingError
    data_sets, offset = [], 0
    while True:
        try:
            data_sets.append(Events(source, offset))
            step = int(data_sets[-1].keywords.get("nextdata", 0))
        except parsing_error:
            raise ValueError(_TRUNCATED) from None
        except KeyError as error:
            raise ValueError(f"the FCS keyword ${error.args[0].upper()} is missing") from None
        except (IndexError, OverflowError, re.PatternError, ValueError) as error:
            raise ValueError(f"cannot read it as FCS: {error}") from None
        if step <= 0:
            return data_sets
        offset += step
