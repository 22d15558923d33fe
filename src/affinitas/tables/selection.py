"""Which columns are features when the user names none, and why the others are not."""

import re
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise, takewhile

from .columns import words
from .layout import YEARS
from .numbers import FOR_CATEGORIES, numbers
from .statistics import Profile, is_distinct
from .table import OUTPUT_COLUMNS, Parts, Table

# Names that mean nothing but an id, so that whole numbers are agreement enough.
_ID = re.compile(
    r"^id .| id$|\b(uuid|guid|isbn|fips|(zip|post|postal) ?code|phone (number|no))$"
    r"|^(customer|cust|user|client|order|product|item|row|record|account|object|geo|[fo])id ?\d*$"
    r"|^(statefp|countyfp|tractce|zcta(5ce)?)\d*$|(编号|序号|邮编)$"
)
# Names that also stand above amounts and counts of words, so that the values have to tell.
_CODE = re.compile(r"(?<!\bof )\b(key|code|sku|ean|zip|plz|cep|tract)$")
_SERIAL = re.compile(r"\b(no|nr|num|number)$|^(index|idx|row|level 0|[cgpsu]id)$")
_PHONE = re.compile(r"\b((tele)?phone|tel|mobile|fax)$")
_RANK = re.compile(r"rank|\b(rang|place|platz|position)\b|排名")
_YEAR = re.compile(
    r"(?<!per )year(?!ly)|\b(yr|fy|season|vintage|cohort|born|built|founded|released)\b"
    r"|jahr|année|año|\b(ann?o|annee|jaar|rok|år|vuosi|év|yıl|tahun|năm|год|рік|έτος)\b|年|년|연도"
)
_DATE = re.compile(
    r"\b((?<!to )date|datetime|day|timestamp|dob|joined|created|updated|datum|fecha)\b"
    r"|ed (at|on)$|日期"
)
# 1927 to 2064 in a spreadsheet's days; YYYYMMDD; 1980 to 2065 in Unix seconds and milliseconds
_DATE_RANGES = ((1e4, 6e4), (19000101, 21001231), (3e8, 3e9), (3e11, 3e12))
_OUTPUT = re.compile(rf"({'|'.join(OUTPUT_COLUMNS)})(_\d+)?")
_EARLIER_RUN = "output of an earlier run"
_UNNAMED = re.compile(r"column_\d+")
_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|\.\.\.1")  # by pandas and readr

_ENOUGH = 10  # rows; fewer run in order, or share a width, by chance
_MANY = 50  # rows, or repeats that were to be expected, beyond which chance is no explanation
_LONG = 9  # digits; populations and prices often have one width up to eight
_RUN_OF_YEARS = 80  # holds statistics since 1960, but not floor areas from 1,900 to 2,050


def select(parts: Parts, reserved: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The feature columns, and the reason for each column left out."""
    table = parts.head
    settled = {n: _EARLIER_RUN for n in table.names if _is_output(table, n)} | dict(reserved)
    names = [name for name in table.names if name not in settled]
    profiles = parts.each(lambda part: {name: Profile.of(part, name) for name in names})
    indexes = _find_indexes(table)
    used, left_out = [], {}
    for name in table.names:
        if why := settled.get(name) or _judge(
            parts, name, reduce(Profile.then, (each[name] for each in profiles)), name in indexes
        ):
            left_out[name] = why
        else:
            used.append(name)
    if not used:
        reasons = ", ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:8])
        numeric = {"id", "calendar year", "date", "ignored"} & {*left_out.values()}
        raise ValueError(
            f"{table.source} has no numeric column to cluster ({reasons}); "
            + "name numbers that were left out with --columns, " * bool(numeric)
            + FOR_CATEGORIES
        )
    return used, left_out


def _judge(parts: Parts, name: str, column: Profile, is_index: bool) -> str | None:
    if not column.known:
        return "not numeric" if column.strays else "empty"
    phrase = " ".join(words(name))
    if is_index or column.padded:
        return "id"
    if _is_date(phrase, column):
        return "date"
    if column.whole and name == "cluster":
        return _EARLIER_RUN
    if column.whole and _is_year(phrase, column):
        return "calendar year"
    if _is_named_id(parts, name, phrase, column) or _looks_like_id(parts, name, phrase, column):
        return "id"
    if strays := column.strays:
        if strays > column.known or (len(column.spellings) > 3 and 10 * strays > column.rows):
            return f"not numeric in {strays:,} of {column.rows:,} rows"
        reason = "among numbers; correct or empty it, or leave the column out with --ignore"
        parts.each(lambda part: part.reject(name, numbers(part, name).stray, reason))
    return "constant" if column.low == column.high else None


def _is_output(table: Table, name: str) -> bool:
    """A lone `similarity` or `cluster_2` is the user's: ours come with an `exemplar_row`."""
    match = _OUTPUT.fullmatch(name)
    return bool(match and f"exemplar_row{match[2] or ''}" in table.names)


def _find_indexes(table: Table) -> set[str]:
    """The row labels that pandas and R save under an empty header, ahead of the named columns."""
    names = [name for name in table.names if not _OUTPUT.fullmatch(name)]
    blank = list(takewhile(_UNNAMED.fullmatch, names))
    # Two or more are no index in a table that got these names for want of a header.
    labels = blank if table.has_header and len(blank) == 1 < len(names) else []
    return {*labels, *filter(_INDEX.fullmatch, names)}


def _common_digits(column: Profile) -> int:
    """How many digits every number has, or 0 if they differ."""
    low, high = (len(f"{end:.0f}") for end in (column.low, column.high))
    return low if column.low >= 0 and low == high else 0


def _is_named_id(parts: Parts, name: str, phrase: str, column: Profile) -> bool:
    """Whether the name says that it is an id, and the values agree."""
    if not column.whole:
        return phrase in ("tract", "census tract") and column.high >= 100  # such as 9501.02
    if _ID.search(phrase):
        return True
    if phrase == "id":  # unless it counts that word, which many texts lack
        return column.ascending or column.zeros <= max(1, column.known // 10)
    if _PHONE.search(phrase):
        return column.low >= 1e5 and not column.rounded
    code = bool(_CODE.search(phrase))
    if code and (column.low >= 500 or _common_digits(column) >= 3):  # zip codes start at 00501
        return True
    telling = column.known >= _ENOUGH or column.ascending or column.low >= 100
    return (code or bool(_SERIAL.search(phrase))) and telling and is_distinct(parts, name, column)


def _looks_like_id(parts: Parts, name: str, phrase: str, column: Profile) -> bool:
    """Whether the values alone say so: they number the rows, or are long and of one width."""
    unnamed = bool(_UNNAMED.fullmatch(name))
    if not column.whole:
        return False
    if column.counts and column.known >= (3 if unnamed else _ENOUGH):
        return True
    if column.known < _ENOUGH or column.low == column.high:
        return False
    span, digits = column.high - column.low + 1, 0 if column.rounded else _common_digits(column)
    if digits >= _LONG or (digits == _LONG - 1 and 100 * span < column.low):
        return True
    long = digits >= _LONG - 1 - unnamed and column.known >= _MANY
    # A counter that was shuffled or filtered has no repeats, where measurements would have many.
    crowded = span == column.known or column.known**2 / (2 * span) >= _MANY
    return (long or (crowded and not _RANK.search(phrase))) and is_distinct(parts, name, column)


def _is_year(phrase: str, column: Profile) -> bool:
    if _YEAR.search(phrase):
        return column.low >= 1000 and column.high <= 2200
    span, years = column.high - column.low + 1, sorted(column.years)
    if not (int(column.low) in YEARS and int(column.high) in YEARS and 1 < span <= _RUN_OF_YEARS):
        return False
    steps = {later - earlier for earlier, later in pairwise(years)}
    census = len(steps) == 1 and max(steps) <= 10 and 3 <= len(years) <= column.known / 2
    return census or len(years) >= 0.75 * span  # a run may lack a few


def _is_date(phrase: str, column: Profile) -> bool:
    """Dates are no features when they are spelled out, so they are none as numbers either."""
    plausible = any(low <= column.low and column.high <= high for low, high in _DATE_RANGES)
    return plausible and bool(_DATE.search(phrase))
