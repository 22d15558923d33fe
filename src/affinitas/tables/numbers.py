"""Cells as numbers, however people spell them."""

import re
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .table import Table, as_text

MISSING = (
    *("", "na", "n/a", "n.a.", "n.a", "n. a.", "n.d.", "n/d", "k.a.", "#n/a", "#na", "#nv"),
    *("<na>", "nan", "-nan", "nat", "null", "(null)", "none", "\\n"),
    *("..", "...", "--", "---", *"-–—−?.…:"),  # as statistical offices mark their gaps
)

_MINUS = "-−–"
_GROUPING = r" '’\x{a0}\x{202f}\x{2009}"
_CURRENCY = r"\p{Sc}"
_GAP = r"[ \x{a0}\x{202f}]?"
# Arrow compiles a pattern at every call, and takes 5 ms over \p{L}, so Python checks the letters.
_SUFFIX = rf"^[{_MINUS}+(]?\d[\d.,]*{_GAP}(?P<suffix>[^\d)]+)\)?$"
_UNIT = re.compile(r"([^\W\d_²³]|°)([^\W\d_]|[°/]){0,7}")


def _grammar(decimal: str, group: str) -> str:
    lead = rf"[1-9]\d{{0,2}}|[1-9]\d?([{group}]\d\d)+"  # the second is the Indian 12,34,567
    whole = rf"(\d+|({lead})([{group}{_GROUPING}]\d{{3}})+)"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+−]?\d+)?"
    unit = rf"({_GAP}[%‰{_CURRENCY}])?"
    money = rf"[%{_CURRENCY}]{_GAP}"  # Turkish puts the percent sign first
    signed = rf"([{_MINUS}+]?({money})?|{money}[{_MINUS}]){digits}{unit}"
    bracketed = rf"({money})?\( ?({money})?{digits}{unit} ?\){unit}"
    accounting = rf"{bracketed}|({money})?{digits}(-{unit}|{unit}-)"
    return rf"(?i)^({signed}|{accounting}|[-+]?inf(inity)?)$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_PLAIN_POINT = r"^-?(0\.\d+|\d+\.(\d\d?|\d{4,}))$"
_MARKS: WeakKeyDictionary[Table, list[str]] = WeakKeyDictionary()
_FULL_WIDTH = 0xFEE0  # from an ASCII character to its full-width form
FOR_CATEGORIES = "turn each category into a column of 0 and 1, or cluster texts with --text COLUMN"
_HEAD = 1000  # rows that usually show the decimal mark and the unit


class Numbers(NamedTuple):
    values: NDArray[np.float64]  # NaN where the cell is missing or stray
    stray: NDArray[np.bool_]  # the cell holds something, but not a number


def matches(text: pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(text, pattern))


def tidy(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed, and with ASCII for full-width digits and signs."""
    text = pc.utf8_trim_whitespace(text)
    if pc.all(pc.string_is_ascii(text)).as_py() is False and matches(text, "[０-９]").any():
        for sign in "0123456789.,+-%":
            text = pc.replace_substring(text, chr(ord(sign) + _FULL_WIDTH), sign)
    return text


def is_missing(text: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)), pa.array(MISSING)))


def is_number(text: pa.ChunkedArray) -> NDArray[np.bool_]:
    return matches(tidy(text), "|".join(_GRAMMARS.values()))


def strict_numbers(table: Table, name: str) -> NDArray[np.float64]:
    """A column that has to be numeric, with NaN where it is missing. True is 1 and false is 0."""
    values, stray = numbers(table, name)
    if not stray.any():
        return values
    text = pc.utf8_trim_whitespace(table.text(name))
    true, false = (matches(text, f"(?i)^{word}$") for word in ("true", "false"))
    if np.isin(values[~np.isnan(values)], (0, 1)).all():
        values, stray = np.where(true | false, true, values), stray & ~true & ~false
    reason = "which is not a number; correct or empty the cell"
    if np.isnan(values).all():
        reason = f"and no cell there is a number; {FOR_CATEGORIES}"
    table.reject(name, stray, reason)
    return values


def numbers(table: Table, name: str) -> Numbers:
    parsed: dict[str, Numbers] = {} if table.parsed is None else table.parsed
    if name not in parsed:
        parsed[name] = _parse(table, name)
    return parsed[name]


def notation(table: Table, name: str) -> tuple[str | None, str | None]:
    """The unit and the decimal mark on which the reading of a column of text depends."""
    text = tidy(table.text(name))
    bare = _without_unit(text)
    marked = matches(bare, r"\d[.,]|[.,]\d").any()
    return _unit(text), _decimal_mark(table, name, bare) if marked else None


def is_typed(column: pa.ChunkedArray) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_duration
    return any(is_kind(column.type) for is_kind in kinds)


def _parse(table: Table, name: str) -> Numbers:
    column = table.cells[name]
    if is_typed(column):
        return _plain(column.cast(pa.int64()) if pa.types.is_duration(column.type) else column)
    text = _without_unit(tidy(table.text(name)))
    mark = "." if pa.types.is_decimal(column.type) else _decimal_mark(table, name, text)
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return _plain(text)
    valid = matches(text, _GRAMMARS[mark])
    values = np.full(len(text), np.nan)
    values[valid] = _convert(text.filter(valid), mark)
    return Numbers(values, ~valid & ~is_missing(text))


def _unit(text: pa.ChunkedArray) -> str | None:
    """The unit, as in `12 kg`, if most cells have it and none has another."""
    head = text[:_HEAD].filter(~is_missing(text[:_HEAD]))
    if pc.all(pc.ascii_is_decimal(pc.utf8_slice_codeunits(head, -1))).as_py():
        return None
    suffixes = pc.struct_field(pc.extract_regex(head, _SUFFIX), 0).drop_null()
    units = [suffix for suffix in suffixes.to_pylist() if _UNIT.fullmatch(suffix)]
    return str(units[0]) if len(set(units)) == 1 and 2 * len(units) > len(head) else None


def _without_unit(text: pa.ChunkedArray) -> pa.ChunkedArray:
    unit = _unit(text)
    return pc.replace_substring_regex(text, rf"(\d){_GAP}{unit}(\)?)$", r"\1\2") if unit else text


def _plain(column: pa.ChunkedArray) -> Numbers:
    values = np.asarray(pc.cast(column, pa.float64(), safe=False))
    return Numbers(values, np.zeros(len(values), dtype=bool))


def _convert(text: pa.ChunkedArray, mark: str) -> NDArray[np.float64]:
    bare = pc.replace_substring_regex(text, f"[{_MINUS}(]", "-")
    bare = pc.replace_substring_regex(bare, rf"[^-+0-9A-Za-z{mark}]", "")
    bare = pc.replace_substring_regex(bare, "^(.+)-$", r"-\1")
    values = _plain(pc.replace_substring(bare, mark, ".")).values
    percent, permille = (np.asarray(pc.match_substring(text, sign)) for sign in "%‰")
    return np.select([percent, permille], [values / 100, values / 1000], values)


def _decimal_mark(table: Table, name: str, text: pa.ChunkedArray) -> str:
    """Settle `1,234` by the user's word, the column, the other columns, then the delimiter."""
    if mark := table.decimal or _evident_mark(text[:_HEAD]):
        return mark
    marked = matches(text, "[.,]")
    if not marked.any():
        return "."
    if mark := _evident_mark(text.filter(marked)):
        return mark
    numeric = is_number(text)
    marked &= numeric
    if not marked.any() or 2 * numeric.sum() < (~is_missing(text)).sum():
        return "."
    seen = _marks_in_use(table)
    if len(seen) == 1:
        return seen[0]
    commas = matches(text.filter(marked), ",").any()
    if not commas and table.delimiter != ";":
        return "."
    if commas and not seen and table.delimiter in (",", ";"):
        return "." if table.delimiter == "," else ","
    raise ValueError(
        f"{table.cell(name, int(marked.argmax()))}, where the mark may be decimal or may group "
        "thousands; pass --decimal . or --decimal ,"
    )


def _evident_mark(text: pa.ChunkedArray) -> str | None:
    """The mark that most cells need in order to be numbers, if any needs one."""
    if not matches(text, r",|\..*\.").any() and matches(text, _PLAIN_POINT).any():
        return "."  # the usual case, which needs neither grammar compiled
    point, comma = (matches(text, _GRAMMARS[mark]) for mark in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    return "," if commas > points else "." if points else None


def _marks_in_use(table: Table) -> list[str]:
    """The marks evident in the table's numeric columns, found once however many columns ask."""
    if table not in _MARKS:
        heads = (tidy(as_text(c[:_HEAD])) for c in table.cells.columns)
        marks = {
            _evident_mark(head) for head in heads if (is_number(head) | is_missing(head)).all()
        }
        _MARKS[table] = list(filter(None, marks))
    return _MARKS[table]
