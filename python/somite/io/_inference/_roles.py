"""Which columns are not features, where the options and the file's metadata do not say."""

import re
from collections.abc import Callable, Mapping, Sequence

from somite.io._inference._numbers import infer_decimal_separators
from somite.io._inference._profile import Profile
from somite.io._raw_table import RawTable

_ENTITY = (
    "(cust(omer)?|client|user|member|person|patient|subject|participant|respondent|student"
    "|emp(loyee)?|acc(oun)?t|sample|record|row|obs|case|serial|order|invoice|ticket|transaction"
    "|session|product|item|part|movie|store|shop|site|station|device|cell|gene|phone)"
)
_KEY_SUFFIX = "(id|no|nr|num|number|code|key|idx|#)"
_WORD_ENDING_IN_ID = "(aid|[ab]cid|[bmo]id|lipid|[qlh]uid|[ao]lid|[rx]id)"
_ACRONYM_ENDING_IN_NR = "(.*inr|(.*_)?(p?s|[cft])nr)"
_MAX_LEVEL_COUNT = 10


def _is_integer(profile: Profile) -> bool:
    return profile.is_integer


def _is_unique(profile: Profile) -> bool:
    sample = profile.first_integers
    return profile.is_integer and len(set(sample)) == len(sample) >= 20


def _is_sequence(profile: Profile) -> bool:
    return profile.is_integer and profile.number_count >= 4 and not profile.text_count


def _has_few_levels(profile: Profile) -> bool:
    level_count = profile.maximum - profile.minimum + 1
    return profile.is_integer and 2 <= level_count <= min(
        _MAX_LEVEL_COUNT, profile.number_count / 5
    )


def _is_sorted_class(profile: Profile) -> bool:
    """Whether the rows are grouped by a code from 0 or 1, in three or more groups of some size."""
    is_code = profile.is_integer and profile.is_sorted and profile.minimum in (0, 1)
    return is_code and profile.minimum + 2 <= profile.maximum <= profile.number_count / 10


#: A numeric column is excluded for the first reason whose pattern matches its whole name, in
#: snake case, and whose condition holds.
_RULES: Sequence[tuple[str, str, Callable[[Profile], bool]]] = (
    ("index", r"unnamed_\d+(_\d+)?|index_level_\d+|null_dask_index", lambda _: True),
    ("index", r"index|idx|level_0|row_?names?", _is_integer),
    ("key", r"(.*_)?(id|uid|uuid|key|(?<!of_)code)|id(_.*|no|num|number)|identifier", _is_integer),
    ("key", rf"(.*_)?{_ENTITY}_?id|{_ENTITY}(_?{_KEY_SUFFIX})+", _is_integer),
    ("key", r"(.*_)?(zip|zipcode|postcode|postalcode|fips|ssn|mrn|sku|isbn|ean|upc)", _is_integer),
    ("key", rf".*nummer|(?!{_ACRONYM_ENDING_IN_NR}$).*nr", _is_integer),
    ("key", rf"(?!.*{_WORD_ENDING_IN_ID}$).*id|.+_(no|number|#)|#|{_ENTITY}", _is_unique),
    ("class", r"(.*_)?(?<!per_)(class|label|category|cluster)|labels|target|outcome", _is_integer),
    ("class", r"species|diagnosis|group|y", _has_few_levels),
    ("class", r"", _is_sorted_class),
    ("year", r"year|yr|fy|(model|fiscal)_year", _is_integer),
    ("year", r".*_(year|yr)", lambda p: p.is_integer and 1800 <= p.minimum <= p.maximum <= 2200),
    ("date", r"(.*_)?dob", _is_integer),
    # Excel's day numbers and Unix times both exceed 10,000.
    ("date", r"(.*_)?((?<!to_)date|datetime|timestamp)(_.*)?|.*_at", lambda p: p.minimum >= 10_000),
    ("date", r".*", lambda p: _is_sequence(p) and p.is_yyyymmdd),
    ("running number", r".*", lambda p: _is_sequence(p) and p.is_consecutive),
)
#: Columns excluded for these reasons are features after all if nothing else is, or if a map
#: without column names needs exactly that many more.
_REVOCABLE_REASONS = ({"running number"}, {"class", "year"}, {"running number", "class", "year"})

_MAP_COLUMNS = re.compile(
    r"^((?:som_)*)unit\n\1row\n\1col\n\1distance$(\n\1(cluster|cluster_name|outlier)$)*", re.M
)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{1,2}:\d\d")
_NOT_A_UNIT = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|(?:[ap]m|st|nd|rd|th)$)"
_QUANTITY = re.compile(rf"[+-]?[\d.,]+(?:\s|(?=\D\D))(?!{_NOT_A_UNIT})([^\d\s.,]{{1,5}}[23]?)")
_FORMULA_ERROR = re.compile(r"(?i:[+-]?inf(inity)?)|#[A-Z/0]+[!?]")
_UNSPLIT_NUMBERS = re.compile(r"[\d.,eE+-]+([;|\s]+[\d.,eE+-]+)+")


def find_map_columns(names: Sequence[str]) -> dict[int, str]:
    """Return the columns that `somite map` appended to a table, with that reason."""
    text = "\n".join(names)
    return {
        text.count("\n", 0, match.start()) + offset: "added by map"
        for match in _MAP_COLUMNS.finditer(text)
        for offset in range(match[0].count("\n") + 1)
    }


def infer_excluded_columns(
    table: RawTable, profiles: Mapping[int, Profile], row_count: int, expected_count: int | None
) -> dict[int, str]:
    """Return the profiled columns that are not features, each with its reason.

    `expected_count` is the number of features of the map that the table is read for, if any.
    """
    excluded = {
        column: reason
        for column, profile in profiles.items()
        if (reason := _infer_reason(table, column, profile, row_count))
    }
    # A few rows to map may have no value in one of the map's columns, so try with "empty" too.
    revocable = (set[str](), *_REVOCABLE_REASONS)
    for reasons in (*revocable, *(r | {"empty"} for r in revocable if expected_count)):
        remaining = {column: reason for column, reason in excluded.items() if reason not in reasons}
        feature_count = len(profiles) - len(remaining)
        if feature_count and expected_count in (None, feature_count):
            return remaining
    return excluded


def _infer_reason(table: RawTable, column: int, profile: Profile, row_count: int) -> str | None:
    name = table.header[column].strip()
    if column in table.categorical and profile.text_count:
        return "text"
    if reason := _classify_text(profile, table.has_names):
        return reason
    if column in table.categorical and not {profile.minimum, profile.maximum} <= {0, 1}:
        return "class"
    if table.has_names and column == 0 and name in ("", "...1"):
        return "index"
    if table.has_names and not name and 2 * profile.number_count < row_count:
        return "beside the table"
    reason = match_rules(name, profile)
    is_coordinate = name.lower() == "y" and any(
        cell.strip().lower() == "x" for cell in table.header
    )
    return None if reason == "class" and is_coordinate else reason


def match_rules(name: str, profile: Profile) -> str | None:
    """Return the reason of the first rule that excludes a numeric column, if any."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", " ", name)
    snake_case = "_".join(re.findall(r"[^\W_]+|#", words)).lower()
    return next(
        (
            reason
            for reason, pattern, condition in _RULES
            if condition(profile) and re.fullmatch(pattern, snake_case)
        ),
        None,
    )


def _classify_text(profile: Profile, has_header: bool) -> str | None:
    """Return what the column contains if not numbers, or None if its text cells are errors."""
    if not profile.text_count:
        return None if profile.number_count else "empty"
    if profile.text_count > 1 and profile.has_only_tied_ranks and profile.is_integer:
        return "rank"
    if profile.number_count >= (1 if profile.has_constant_text else profile.text_count):
        return None
    texts = [text.strip().lstrip("<>") for _, text in profile.examples]
    if all(map(_DATE.match, texts)):
        return "date"
    if profile.number_count and all(map(_FORMULA_ERROR.fullmatch, texts)):
        return None
    units = {match and match[1] for match in map(_QUANTITY.fullmatch, texts)}
    if (len(units) == 1 and None not in units) or all(map(infer_decimal_separators, texts)):
        return None  # numbers with a unit, a bound or another decimal separator
    may_be_unsplit = not has_header or "\t" in texts[0]  # a header confirms the separator
    return None if may_be_unsplit and all(map(_UNSPLIT_NUMBERS.fullmatch, texts)) else "text"
