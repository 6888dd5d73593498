"""The data files of SOM_PAK, SOM Toolbox and ESOM, whose headers declare their columns."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from somite.io._inference._numbers import infer_decimal_separators
from somite.io._raw_table import RawTable, Row, group_into_blocks
from somite.io._source import Source

_QUALIFIERS = ("weight", "fixed")
_LRN_ROLES = frozendict({"0": "ignored by the file", "1": None, "3": "class", "9": "key"})


def iter_data_lines(source: Source) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines that are neither empty nor comments."""
    with source.open_text() as text:
        for line_number, line in enumerate(text, start=1):
            if line.strip() and not line.lstrip().startswith("#"):
                yield line_number, line.strip()


def _read_comments(source: Source) -> list[list[str]]:
    """Return the tokens of each comment in the first 1,000 lines."""
    with source.open_text() as text:
        return [line.split() for line in islice(text, 1000) if line.lstrip().startswith("#")]


def is_som_pak(source: Source) -> bool:
    """Whether the first line is a column count, and not the first value of a single column."""
    first_lines = [line.split() for _, line in islice(iter_data_lines(source), 6)]
    if not first_lines or not re.fullmatch("[1-9][0-9]*", first_lines[0][0]):
        return False
    if len(first_lines[0]) > 1:
        has_topology = first_lines[0][1].lower() in ("hexa", "rect")
        return has_topology and (
            len(first_lines) == 1 or first_lines[1][1:2] not in (["hexa"], ["rect"])
        )
    if first_lines[0] == ["1"] and source.suffix in (".dat", ".data"):
        return True
    return any(len(tokens) > 1 for tokens in first_lines[1:]) and all(
        tokens[0] == "x" or tokens[0].lower() == "nan" or infer_decimal_separators(tokens[0])
        for tokens in first_lines[1:2]
    )


def read_som_pak(source: Source) -> RawTable:
    header_line, header = next(iter_data_lines(source), (1, ""))
    if not re.match(r"[1-9][0-9]*(\s|$)", header):
        raise ValueError(f"line {header_line} must start with the number of columns")
    width = int(header.split()[0])

    def iter_records() -> Iterator[tuple[int, list[str], dict[str, str]]]:
        for line_number, line in islice(iter_data_lines(source), 1, None):
            tokens = line.split()
            if len(tokens) < width:
                raise ValueError(
                    f"line {line_number} has {len(tokens)} values, "
                    f"but line {header_line} declares {width:,}"
                )
            extras: dict[str, str] = {}
            for token in tokens[width:]:
                key, equals, value = token.partition("=")
                if equals and key in _QUALIFIERS:
                    extras[key] = value
                else:
                    extras["label"] = f"{extras.get('label', '')} {token}".lstrip()
            yield line_number, tokens[:width], extras

    key_sets = {frozenset(extras) for _, _, extras in iter_records()}
    if not key_sets:
        raise ValueError("the file has a header but no rows")
    extra_names = [key for key in ("label", *_QUALIFIERS) if any(key in keys for keys in key_sets)]
    names = next((tokens[1:] for tokens in _read_comments(source) if tokens[0] == "#n"), [])
    if names and len(names) != width:
        raise ValueError(f"the #n line has {len(names)} names for {width} columns")

    def iter_rows() -> Iterator[Row]:
        for line_number, values, extras in iter_records():
            yield Row(line_number, values + [extras.get(key, "") for key in extra_names])

    return RawTable(
        header=(names or [""] * width) + extra_names,
        has_names=bool(names),
        iter_blocks=lambda: group_into_blocks(iter_rows(), width + len(extra_names)),
        declared=dict.fromkeys(range(width, width + len(extra_names)), "class"),
        is_fully_declared=True,
        missing=("x",),
    )


def read_esom_header(source: Source) -> list[str]:
    """Return the text of the `%` lines at the start of the file."""
    lines = takewhile(
        lambda line: line.startswith("%"), (line for _, line in iter_data_lines(source))
    )
    return [line[1:].strip() for line in lines]


def is_esom(source: Source) -> bool:
    return any(re.fullmatch(r"[0-9][0-9\s]*", line) for line in read_esom_header(source)[:1])


def read_lrn(source: Source) -> RawTable:
    header = read_esom_header(source)
    if len(header) < 3 or not all(re.fullmatch("[0-9]+", line) for line in header[:2]):
        raise ValueError(
            "of ESOM's files only .lrn contains data, below % lines for its rows, columns and types"
        )
    row_count, types = int(header[0]), header[2].split()
    if not types or not set(types) <= set(_LRN_ROLES):
        raise ValueError(f"the columns' types must be 0, 1, 3 or 9, not {header[2][:40]!r}")
    width = len(types)
    if int(header[1]) not in (width, width - types.count("9")):  # Somoclu does not count the key
        raise ValueError(f"the header declares {int(header[1]):,} columns but has {width} types")
    names = _split_line(header[3], width) if len(header) > 3 else []
    if names and len(names) != width:
        raise ValueError(f"the header has {len(names)} names for {width} columns")
    return RawTable(
        header=names or [""] * width,
        has_names=bool(names),
        iter_blocks=lambda: group_into_blocks(iter_esom_rows(source, row_count, width), width),
        declared={i: role for i, code in enumerate(types) if (role := _LRN_ROLES[code])},
        is_fully_declared=True,
    )


def iter_esom_rows(source: Source, expected_count: int, width: int) -> Iterator[Row]:
    """Yield the rows below the header, which must be `expected_count` rows of `width` cells."""
    row_count = 0
    for line_number, line in iter_data_lines(source):
        if line.startswith("%"):
            continue
        cells = _split_line(line, width)
        if len(cells) != width:
            raise ValueError(
                f"line {line_number} has {len(cells)} values, but the header has {width:,}"
            )
        row_count += 1
        yield Row(line_number, cells)
    if row_count != expected_count:
        raise ValueError(
            f"the header declares {expected_count:,} rows, but the file has {row_count:,}"
        )


def _split_line(line: str, width: int) -> list[str]:
    """Split at tabs, so that a name may contain spaces, or else at any whitespace."""
    cells = line.split("\t")
    return cells if len(cells) == width > 1 else line.split()
