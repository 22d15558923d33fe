"""The columns that say how much a row counts, and whether it may or must be an exemplar."""

from collections import Counter

import numpy as np

from affinitas import tables
from affinitas.runtime.arrays import Array, Indices, how_many
from affinitas.tables.columns import read_flags

from .messages import count
from .options import Choice


def columns(table: tables.Table, choice: Choice) -> list[str]:
    return [table.find(name) for name in (choice.weight, choice.candidates, choice.fixed) if name]


def read(
    table: tables.Table, choice: Choice, rows: Indices
) -> tuple[dict[str, Array], Counter[str]]:
    """The keywords of `fit` for these rows, and counts that add up over the parts of a table."""
    roles: dict[str, Array] = {}
    counts = Counter(kept=len(rows), skipped=len(table) - len(rows))
    if choice.weight:
        roles["sample_weight"], counts["absent"] = tables.read_weights(table, choice.weight)
    if choice.candidates:
        roles["candidates"] = tables.read_candidates(table, choice.candidates)
    if choice.fixed:
        roles["fixed"] = read_flags(table, choice.fixed)
        lost = roles["fixed"] & ~np.isin(np.arange(len(table)), rows)
        table.reject(table.find(choice.fixed), lost, "but that row is skipped for its gaps")
    roles = {name: values[rows] for name, values in roles.items()}
    counts.update({name: how_many(values) for name, values in roles.items()})
    return roles, counts


def notes(table: tables.Table, choice: Choice, counts: Counter[str]) -> list[str]:
    found = []
    if choice.weight:
        zeros = f"; {count(counts['absent'], 'missing weight')} counted as zero"
        found.append(f"weighted by {table.find(choice.weight)}{zeros * bool(counts['absent'])}")
    if choice.candidates:
        found.append(f"{count(counts['candidates'], 'row')} may be exemplars")
    if choice.fixed:
        found.append(f"{count(counts['fixed'], 'exemplar')} fixed")
    return found
