"""Columns with a role of their own: weights, candidates, text and coordinates."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .numbers import is_missing, is_number, is_typed, matches, strict_numbers
from .table import Table, some

_YES = r"(?i)^(y|yes|t|true|x|1([.,]0+)?|ja|wahr|oui|vrai|s[ií]|是)$"
_NO = r"(?i)^(n|no|f|false|0([.,]0+)?|nein|falsch|non|faux|否)$"
_LATITUDE = {"lat", "latitude", "纬度"}
_LONGITUDE = {"lon", "lng", "long", "longitude", "经度"}


class Texts(NamedTuple):
    column: str
    texts: list[str]  # one for each of `rows`
    rows: NDArray[np.intp]  # positions in the table


def words(name: str) -> list[str]:
    """The words of `CustomerID`, `customer_id` or `Customer id`, in lower case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def read_weights(table: Table, name: str) -> tuple[NDArray[np.float64], int]:
    """The weights, and how many were missing and so count as zero."""
    name = table.find(name)
    weights = strict_numbers(table, name)
    table.reject(name, (weights < 0) | np.isinf(weights), "but a weight is finite and not negative")
    if not table.is_part:
        require_weight(table, name, bool((weights > 0).any()))
    return np.nan_to_num(weights), int(np.isnan(weights).sum())


def read_flags(table: Table, name: str) -> NDArray[np.bool_]:
    """A column of yes and no. An empty cell means no."""
    name = table.find(name)
    text = pc.utf8_trim_whitespace(table.text(name))
    yes = matches(text, _YES)
    table.reject(name, ~(yes | matches(text, _NO) | is_missing(text)), "which is not yes or no")
    return yes


def read_candidates(table: Table, name: str) -> NDArray[np.bool_]:
    """Which rows may be exemplars."""
    yes = read_flags(table, name)
    if not table.is_part:
        require_candidate(table, table.find(name), bool(yes.any()))
    return yes


def require_weight(table: Table, name: str, found: bool) -> None:
    if not found:
        raise ValueError(f"{table.source}: no weight in column {name!r} is above zero")


def require_candidate(table: Table, name: str, found: bool) -> None:
    if not found:
        raise ValueError(f"{table.source}: column {name!r} marks no row as a candidate")


def read_texts(table: Table, name: str | None = None) -> Texts:
    """A column's texts, with tidy spaces, without the empty ones. A lone column needs no name."""
    if name is None and len(table.names) > 1:
        raise ValueError(f"{table.source}: name one of {some(table.names, 12)} with --text")
    name = table.names[0] if name is None else table.find(name)
    text = pc.replace_substring(pc.utf8_trim_whitespace(table.text(name)), "\xa0", " ")
    present = pc.not_equal(text, "")  # a filter keeps the chunks, which `take` would join
    rows = np.flatnonzero(present)
    if not len(rows):
        raise ValueError(f"{table.source}: column {name!r} has no text")
    return Texts(name, text.filter(present).to_pylist(), rows)


def is_text(table: Table, name: str) -> bool:
    """Whether a column holds more words than numbers."""
    if is_typed(table.cells[name]):
        return False
    text = table.text(name)
    if 2 * matches(text, r"^-?\d+(\.\d+)?$").sum() >= len(text):  # far quicker than `is_number`
        return False
    return bool(2 * is_number(text).sum() < (~is_missing(text)).sum())


def find_coordinates(table: Table, chosen: list[str] | None) -> list[str]:
    """The latitude and longitude columns, in that order. Telling names outrank the order given."""
    if chosen and len(chosen) != 2:
        raise ValueError(f"haversine takes a latitude and a longitude column, not {some(chosen)}")
    found = []
    for spellings in (_LATITUDE, _LONGITUDE):
        names = [name for name in chosen or table.names if spellings.intersection(words(name))]
        found.append([name for name in names if len(words(name)) == 1] or names)
    latitude, longitude = found
    if len(latitude) == len(longitude) == 1 and latitude != longitude:
        return latitude + longitude
    if chosen:
        return chosen
    raise ValueError(
        f"{table.source}: haversine needs one latitude and one longitude column; "
        "name them with --columns LATITUDE,LONGITUDE"
    )
