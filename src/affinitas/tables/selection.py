"""Which columns are features when the user names none, and why the others are not."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .columns import words
from .layout import YEARS
from .numbers import matches, numbers
from .table import OUTPUT_COLUMNS, Table

_ID = re.compile(
    r"^(id|unnamed|index level)\b|^(index|idx|key|row|code)$|(编号|序号|邮编)$"
    r"|\b(id|uuid|guid|sku|isbn|zip|(zip|post|postal) ?code|plz|phone( number)?)$"
    r"|^(customer|user|client|order|product|item|row|record|account)id$"
)
_SERIAL = re.compile(r"\b(no|nr|num|number|key|code)$")
_YEAR = re.compile(
    r"year|\b(yr|fy|season|vintage|cohort|born|built|founded|released)\b|jahr|année|año|\bann?o\b|年"
)
_OUTPUT = re.compile(rf"({'|'.join(OUTPUT_COLUMNS)})(_\d+)?")


def select(
    table: Table, reserved: Mapping[str, str]
) -> tuple[dict[str, NDArray[np.float64]], dict[str, str]]:
    """The feature columns with their numbers, and the reason for each column left out."""
    used, left_out = {}, {}
    for name in table.names:
        verdict = reserved.get(name) or _judge(table, name)
        if isinstance(verdict, str):
            left_out[name] = verdict
        else:
            used[name] = verdict
    if not used:
        reasons = ", ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:8])
        raise ValueError(
            f"{table.source} has no numeric column to cluster ({reasons}); "
            "choose with --columns or --text"
        )
    return used, left_out


def _judge(table: Table, name: str) -> str | NDArray[np.float64]:
    if _is_output(table, name):
        return "output of an earlier run"
    values, stray = numbers(table, name)
    known = values[~np.isnan(values)]
    if not len(known):
        return "not numeric" if stray.any() else "empty"
    if np.isfinite(known).all() and (known % 1 == 0).all():
        if _is_id(table, name, known):
            return "id"
        if _is_year(name, known):
            return "calendar year"
    if strays := int(stray.sum()):
        spellings = len(pc.unique(table.text(name).filter(stray)))
        if strays > len(known) or (spellings > 3 and 10 * strays > len(values)):
            return f"not numeric in {strays:,} of {len(values):,} rows"
        table.reject(name, stray, "among numbers; correct or empty it, or choose with --columns")
    return "constant" if known.min() == known.max() else values


def _is_output(table: Table, name: str) -> bool:
    """A lone `similarity` or `cluster_2` is the user's: ours come with an `exemplar_row`."""
    match = _OUTPUT.fullmatch(name)
    return name == "cluster" or bool(match and f"exemplar_row{match[2] or ''}" in table.names)


def _is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"column_\d+", name))


def _is_id(table: Table, name: str, known: NDArray[np.float64]) -> bool:
    phrase = " ".join(words(name))
    if _ID.search(phrase) or matches(table.text(name), r"^\s*0\d{2,}\s*$").any():
        return True
    if len(np.unique(known)) < len(known):
        return False
    if _SERIAL.search(phrase):
        return True
    counts = bool((np.diff(known) == 1).all())
    if not _is_unnamed(name):
        return counts and known[0] in (0, 1) and len(known) >= 10
    # With no name to go by, the values decide: a counter, or long numbers of one length.
    long = known.min() >= 1e6 and len(str(int(known.min()))) == len(str(int(known.max())))
    return (counts and len(known) >= 3) or (long and len(known) >= 20)


def _is_year(name: str, known: NDArray[np.float64]) -> bool:
    if _is_unnamed(name):
        return int(known.min()) in YEARS and int(known.max()) in YEARS
    return bool(_YEAR.search(" ".join(words(name))) and known.min() >= 1000 and known.max() <= 2200)
