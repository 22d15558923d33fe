"""Which columns are features when the user names none, and why the others are not."""

import re
from collections.abc import Mapping
from functools import reduce

from .columns import words
from .layout import YEARS
from .numbers import numbers
from .statistics import Profile, is_distinct
from .table import OUTPUT_COLUMNS, Parts, Table

_ID = re.compile(
    r"^(id|unnamed|index level)\b|^(index|idx|key|row|code)$|(编号|序号|邮编)$"
    r"|\b(id|uuid|guid|sku|isbn|zip|(zip|post|postal) ?code|plz|phone( number)?)$"
    r"|^(customer|user|client|order|product|item|row|record|account)id$"
)
_SERIAL = re.compile(r"\b(no|nr|num|number|key|code)$")
_YEAR = re.compile(
    r"year(?!ly)|\b(yr|fy|season|vintage|cohort|born|built|founded|released)\b|jahr|année|año|\bann?o\b|年"
)
_DATE = re.compile(
    r"\b((?<!to )date|datetime|timestamp|dob|joined|created|updated|datum|fecha)\b"
    r"|ed (at|on)$|日期"
)
# 1927 to 2064 in a spreadsheet's days; YYYYMMDD; 1980 to 2065 in Unix seconds and milliseconds
_DATE_RANGES = ((1e4, 6e4), (19000101, 21001231), (3e8, 3e9), (3e11, 3e12))
_OUTPUT = re.compile(rf"({'|'.join(OUTPUT_COLUMNS)})(_\d+)?")


def select(parts: Parts, reserved: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The feature columns, and the reason for each column left out."""
    table = parts.head
    settled = {n: "output of an earlier run" for n in table.names if _is_output(table, n)}
    settled |= reserved
    names = [name for name in table.names if name not in settled]
    profiles = parts.each(lambda part: {name: Profile.of(part, name) for name in names})
    used, left_out = [], {}
    for name in table.names:
        if why := settled.get(name) or _judge(
            parts, name, reduce(Profile.then, (each[name] for each in profiles))
        ):
            left_out[name] = why
        else:
            used.append(name)
    if not used:
        reasons = ", ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:8])
        raise ValueError(
            f"{table.source} has no numeric column to cluster ({reasons}); "
            "choose with --columns or --text"
        )
    return used, left_out


def _judge(parts: Parts, name: str, column: Profile) -> str | None:
    if not column.known:
        return "not numeric" if column.strays else "empty"
    if column.whole:
        if _is_id(parts, name, column):
            return "id"
        if _is_year(name, column):
            return "calendar year"
    if _is_date(name, column):
        return "date"
    if strays := column.strays:
        if strays > column.known or (len(column.spellings) > 3 and 10 * strays > column.rows):
            return f"not numeric in {strays:,} of {column.rows:,} rows"
        reason = "among numbers; correct or empty it, or choose with --columns"
        parts.each(lambda part: part.reject(name, numbers(part, name).stray, reason))
    return "constant" if column.low == column.high else None


def _is_output(table: Table, name: str) -> bool:
    """A lone `similarity` or `cluster_2` is the user's: ours come with an `exemplar_row`."""
    match = _OUTPUT.fullmatch(name)
    return name == "cluster" or bool(match and f"exemplar_row{match[2] or ''}" in table.names)


def _is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"column_\d+", name))


def _is_id(parts: Parts, name: str, column: Profile) -> bool:
    phrase = " ".join(words(name))
    if _ID.search(phrase) or column.padded:
        return True
    if _SERIAL.search(phrase):
        return is_distinct(parts, name, column)
    if not _is_unnamed(name):
        return column.counts and column.low in (0, 1) and column.known >= 10
    # With no name to go by, the values decide: a counter, or long numbers of one length.
    long = column.low >= 1e6 and len(str(int(column.low))) == len(str(int(column.high)))
    return (column.counts and column.known >= 3) or (
        long and column.known >= 20 and is_distinct(parts, name, column)
    )


def _is_year(name: str, column: Profile) -> bool:
    if _is_unnamed(name):
        return int(column.low) in YEARS and int(column.high) in YEARS
    return bool(_YEAR.search(" ".join(words(name))) and column.low >= 1000 and column.high <= 2200)


def _is_date(name: str, column: Profile) -> bool:
    """Dates are no features when they are spelled out, so they are none as numbers either."""
    plausible = any(low <= column.low and column.high <= high for low, high in _DATE_RANGES)
    return plausible and bool(_DATE.search(" ".join(words(name))))
