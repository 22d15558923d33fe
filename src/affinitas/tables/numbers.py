"""Cells as numbers, however people spell them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .table import Table

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n", *"-–—?.")

_GROUPING = r" '’\x{a0}\x{202f}\x{2009}"
_CURRENCY = r"\p{Sc}"
_GAP = r"[ \x{a0}\x{202f}]?"


def _grammar(decimal: str, group: str) -> str:
    lead = rf"[1-9]\d{{0,2}}|[1-9]\d?([{group}]\d\d)+"  # the second is the Indian 12,34,567
    whole = rf"(\d+|({lead})([{group}{_GROUPING}]\d{{3}})+)"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+−]?\d+)?"
    unit = rf"({_GAP}[%{_CURRENCY}])?"
    money = rf"{_CURRENCY}{_GAP}"
    signed = rf"([-+−]?({money})?|{money}[-−]){digits}{unit}"
    return rf"(?i)^({signed}|\(({money})?{digits}{unit}\)|[-+]?inf(inity)?)$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class Numbers(NamedTuple):
    values: NDArray[np.float64]  # NaN where the cell is missing or stray
    stray: NDArray[np.bool_]  # the cell holds something, but not a number


def matches(text: pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(text, pattern))


def is_missing(text: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)), pa.array(MISSING)))


def is_number(text: pa.ChunkedArray) -> NDArray[np.bool_]:
    return matches(pc.utf8_trim_whitespace(text), "|".join(_GRAMMARS.values()))


def strict_numbers(table: Table, name: str) -> NDArray[np.float64]:
    """A column that has to be numeric, with NaN where it is missing."""
    values, stray = numbers(table, name)
    table.reject(name, stray, "which is not a number; correct or empty the cell")
    return values


def numbers(table: Table, name: str) -> Numbers:
    column = table.cells[name]
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return _plain(column)
    text = table.text(name)
    if table.delimiter != ";" and table.decimal != ",":
        try:
            return _plain(text)
        except pa.ArrowInvalid:
            pass
    text = pc.utf8_trim_whitespace(text)
    mark = _decimal_mark(table, name, text)
    valid = matches(text, _GRAMMARS[mark])
    values = np.full(len(text), np.nan)
    values[valid] = _convert(text.filter(valid), mark)
    return Numbers(values, ~valid & ~is_missing(text))


def _plain(column: pa.ChunkedArray) -> Numbers:
    values = np.asarray(pc.cast(column, pa.float64(), safe=False))
    return Numbers(values, np.zeros(len(values), dtype=bool))


def _convert(text: pa.ChunkedArray, mark: str) -> NDArray[np.float64]:
    bare = pc.replace_substring_regex(text, "[(−]", "-")
    bare = pc.replace_substring_regex(bare, rf"[^-+0-9A-Za-z{mark}]", "")
    values = _plain(pc.replace_substring(bare, mark, ".")).values
    return np.where(pc.ends_with(text, "%"), values / 100, values)


def _votes(text: pa.ChunkedArray) -> dict[str, int]:
    """How many cells are numbers under one decimal mark only."""
    point, comma = (matches(text, _GRAMMARS[mark]) for mark in ".,")
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}


def _decimal_mark(table: Table, name: str, text: pa.ChunkedArray) -> str:
    """Settle `1,234` by the user's word, the column, the other columns, then the delimiter."""
    if table.decimal:
        return table.decimal
    votes = _votes(text)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    marked = matches(text, "[.,]") & is_number(text)
    commas = (marked & matches(text, ",")).any()
    if not marked.any() or (not commas and table.delimiter != ";"):
        return "."
    others = (_votes(pc.utf8_trim_whitespace(table.text(other))) for other in table.names)
    seen = {mark for tally in others for mark, count in tally.items() if count}
    if not seen and commas:
        seen = {",": {"."}, ";": {","}}.get(table.delimiter or "", set())
    if len(seen) != 1:
        fix = "where the mark may be decimal or group thousands; pass --decimal . or --decimal ,"
        table.reject(name, marked, fix)
    return seen.pop()
