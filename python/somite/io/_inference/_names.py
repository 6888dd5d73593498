"""Column names, and the selection of columns by name, glob or position."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Integral

from somite.io._options import ModelColumns, OptionError, ReadOptions, Selector

#: The apostrophe that `somite map` writes before text that a spreadsheet would evaluate.
FORMULA_ESCAPE = r"^'(\s*[=+@-])"


def normalize_column_names(header: Sequence[str]) -> list[str]:
    """Return distinct, normalized names. An unnamed column is `x` and its position."""
    names = [
        unicodedata.normalize("NFC", " ".join(re.sub(FORMULA_ESCAPE, r"\1", cell).split()))
        or f"x{position}"
        for position, cell in enumerate(header)
    ]
    used_names = set(names)
    counts: dict[str, int] = {}
    for position, name in enumerate(names):
        if name not in counts:
            counts[name] = 1
            continue
        while names[position] in used_names:
            counts[name] += 1
            names[position] = f"{name}_{counts[name]}"
        used_names.add(names[position])
    return names


def format_list(names: Sequence[str], max_count: int = 12) -> str:
    """Return up to `max_count` names for a message, and the number of omitted ones."""
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def _fold_name(name: str) -> str:
    return re.sub(r"^'|[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


class _ColumnIndex:
    def __init__(
        self, names: Sequence[str], aliases: Sequence[str] = (), optional_names: Sequence[str] = ()
    ) -> None:
        self.names, self.aliases, self.optional_names = names, aliases, optional_names
        self.exact = {name: position for position, name in enumerate(names)}
        self.folded: dict[str, int | None] = {}
        for position, name in (*enumerate(names), *enumerate(aliases)):
            key = _fold_name(name)
            self.folded[key] = position if self.folded.get(key, position) == position else None

    def find_name(self, name: str) -> int | None:
        """Find the exact name, or the only one that differs just in case and spacing."""
        return self.exact[name] if name in self.exact else self.folded.get(_fold_name(name))

    def resolve_selector(self, selector: Selector) -> list[int]:
        if selector is None:
            return []
        items = [selector] if isinstance(selector, str | int | Integral) else selector
        return list(dict.fromkeys(column for item in items for column in self._resolve_item(item)))

    def _resolve_item(self, item: object) -> list[int]:
        if isinstance(item, Integral) and not isinstance(item, bool):
            return [self._resolve_position(int(item))]
        if not isinstance(item, str):
            raise TypeError(f"a column is selected by name, glob or position, not {item!r}")
        if (column := self.find_name(item)) is not None:
            return [column]
        if item in self.optional_names:
            return []
        if "," in item:
            return self.resolve_selector([part.strip() for part in item.split(",") if part.strip()])
        if re.fullmatch(r"-?\d+", item):
            return [self._resolve_position(int(item))]
        if span := re.fullmatch(r"(\d+)-(\d+)", item):
            first, last = (self._resolve_position(int(end)) for end in span.groups())
            matches = list(range(first, last + 1))
        elif f"{item}_0" in self.exact:  # the elements of a list column
            element = re.compile(re.escape(item) + r"_\d+")
            matches = [i for i, name in enumerate(self.names) if element.fullmatch(name)]
        else:
            keys = (*enumerate(self.names), *enumerate(self.aliases))
            matches = sorted({i for i, name in keys if fnmatchcase(name, item)})
        if not matches:
            raise ValueError(
                f"no column matches {item!r}; the columns are {format_list(self.names)}"
            )
        return matches

    def _resolve_position(self, position: int) -> int:
        count = len(self.names)
        if not -count <= position < count:
            raise ValueError(f"there is no column {position}: positions run from 0 to {count - 1}")
        return position % count


def find_names(names: Sequence[str], targets: Iterable[str]) -> dict[str, int]:
    """Return the index in `names` of each target that is there, regardless of case and spacing."""
    index = _ColumnIndex(names)
    return {name: column for name in targets if (column := index.find_name(name)) is not None}


def find_listed_names(names: Sequence[str], selector: Selector) -> list[int]:
    """Return the indices of the `names` that `selector` has literally, and not as a glob."""
    items = [selector] if isinstance(selector, str | int | Integral) else selector
    parts = [part for item in (() if items is None else items) for part in str(item).split(",")]
    return list(find_names(names, parts).values())


def resolve_columns(names: Sequence[str], selector: Selector) -> list[int]:
    """Return the indices of the `names` that an option's `selector` selects, in its order."""
    return _ColumnIndex(names).resolve_selector(selector)


def match_names(names: Sequence[str], patterns: Sequence[str]) -> set[str]:
    """Return the `names` that `patterns` select as an option would. A pattern may match none."""
    index = _ColumnIndex(names)
    matches = set()
    for pattern in patterns:
        if (column := index.find_name(pattern)) is not None:
            matches.add(names[column])
        else:
            matches.update(name for name in names if fnmatchcase(name, pattern))
    return matches


def match_name_variants(names: Sequence[str], patterns: Sequence[str]) -> set[str]:
    """As `match_names`, but return every variant in case and spacing, also for a glob."""
    folded = [_fold_name(name) for name in names]
    matches = match_names(list(dict.fromkeys(folded)), [_fold_name(item) for item in patterns])
    return {name for name, key in zip(names, folded, strict=True) if key in matches}


@dataclass(frozen=True)
class ColumnSelection:
    """The columns that the options and the map select."""

    features: list[int]
    #: The other columns, each with the reason for its exclusion.
    excluded: dict[int, str]
    #: If false, `features` are only candidates, and inference may exclude some.
    is_explicit: bool


def select_columns(
    names: Sequence[str],
    has_names: bool,
    options: ReadOptions,
    model: ModelColumns | None,
    aliases: Sequence[str] = (),
) -> ColumnSelection:
    """Resolve the options and the map's column names.

    With `has_names`, `names` are from the file. `aliases` are second names of the first columns.
    """
    if model is not None:
        model.check_units(names)
    index = _ColumnIndex(names, aliases)
    # `CategoricalDataset` reads these columns as text, and makes them features.
    excluded = dict.fromkeys(index.resolve_selector(options.named_categories), "categorical")
    # The column of file names is in no file, and is added later.
    label_index = _ColumnIndex(names, aliases, ("file", "som_file"))
    excluded |= dict.fromkeys(label_index.resolve_selector(options.labels), "label")
    excluded |= dict.fromkeys(sorted(label_index.resolve_selector(options.ignore)), "ignored")
    if model is not None and model.categories:  # A map's feature stays one.
        excluded |= dict.fromkeys(index.resolve_selector(options.named_categories), "categorical")
    model_names = () if model is None or model.names is None else model.names
    matches = [index.find_name(name) for name in model_names]
    features = [column for column in matches if column is not None]
    if options.columns is not None:
        requested = [c for c in index.resolve_selector(options.columns) if c not in excluded]
        if not has_names or sorted(requested) != sorted(features):  # else keep the map's order
            features = requested
    elif model is not None and has_names and None in matches:
        absent = [name for name, column in zip(model_names, matches, strict=True) if column is None]
        raise OptionError(
            f"the file lacks {model.owner}'s columns {format_list(absent)}; "
            f"its columns are {format_list(names)}",
            columns="the features",
        )
    elif model is None or model.names is None or None in matches:
        return ColumnSelection([c for c in range(len(names)) if c not in excluded], excluded, False)
    for column in sorted(set(range(len(names))) - set(features)):
        excluded.setdefault(column, "not chosen")
    return ColumnSelection(features, excluded, True)
