"""From a table to the numbers that are clustered, and the same again for a new table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from .columns import find_coordinates
from .numbers import strict_numbers
from .selection import select
from .table import Table, some

Missing = Literal["error", "impute", "skip"]


@dataclass(frozen=True)
class Preparation:
    """What was learned from a table: a feature is `(value or fill - centre) / scale`."""

    columns: tuple[str, ...]
    centre: tuple[float, ...]
    scale: tuple[float, ...]
    fill: tuple[float, ...]
    coordinates: bool = False  # the columns are latitude and longitude, in degrees

    def apply(self, table: Table, missing: Missing = "error") -> "Features":
        """Prepare a new table, finding the columns by name."""
        columns = {name: strict_numbers(table, name) for name in map(table.find, self.columns)}
        values, rows = _gather(table, columns, missing, self.coordinates)
        return self._finish(values, rows, {})

    def _finish(
        self, values: NDArray[np.float64], rows: NDArray[np.intp], left_out: dict[str, str]
    ) -> "Features":
        gaps = np.isnan(values)
        np.copyto(values, self.fill, where=gaps)
        values -= self.centre
        values /= self.scale
        return Features(values, rows, self, left_out, int(gaps.sum()))

    def to_json(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_json(cls, data: Any) -> Self:
        match data:
            case {
                "columns": [*columns],
                "centre": [*centre],
                "scale": [*scale],
                "fill": [*fill],
                "coordinates": bool(coordinates),
            } if (
                all(isinstance(name, str) for name in columns)
                and all(type(x) in (int, float) and math.isfinite(x) for x in centre + scale + fill)
                and len(set(columns)) == len(columns) == len(centre) == len(scale) == len(fill)
                and min(scale, default=0) > 0
            ):
                return cls(tuple(columns), tuple(centre), tuple(scale), tuple(fill), coordinates)
        raise ValueError("the saved columns and scaling are damaged")


@dataclass(frozen=True, eq=False)
class Features:
    values: NDArray[np.float64]  # finite, one row for each of `rows`
    rows: NDArray[np.intp]  # positions in the table; skipped rows are absent
    preparation: Preparation
    left_out: dict[str, str]  # column: reason
    imputed: int  # cells


def prepare(
    table: Table,
    columns: Sequence[str] | None = None,
    *,
    weight: str | None = None,
    candidates: str | None = None,
    text: str | None = None,
    coordinates: bool = False,
    standardize: bool = True,
    missing: Missing = "error",
) -> Features:
    """Choose the features and scale them. Coordinates stay as latitude and longitude in degrees.

    `weight`, `candidates` and `text` name columns that the default choice must leave out.
    """
    roles = {"weight": weight, "candidates": candidates, "text": text}
    reserved = {table.find(name): role for role, name in roles.items() if name is not None}
    names = [table.find(name) for name in columns] if columns else None
    if coordinates:
        names = find_coordinates(table, names)
    if names:
        used = {name: strict_numbers(table, name) for name in names}
        left_out = {n: reserved.get(n, "not chosen") for n in table.names if n not in used}
    else:
        used, left_out = select(table, reserved)
    for name, column in used.items():
        if np.isnan(column).all():
            raise ValueError(f"{table.source}: column {name!r} has no numbers")

    values, rows = _gather(table, used, missing, coordinates)
    learned = [_learn(column, standardize and not coordinates) for column in values.T]
    centre, scale, fill = zip(*learned, strict=True)
    preparation = Preparation(tuple(used), centre, scale, fill, coordinates)
    return preparation._finish(values, rows, left_out)


def _learn(column: NDArray[np.float64], standardize: bool) -> tuple[float, float, float]:
    known = column[~np.isnan(column)]
    median = float(np.median(known))
    if not standardize:
        return 0.0, 1.0, median
    if known.min() == known.max():
        return median, 1.0, median
    size = np.abs(known).max()  # squares of the values themselves could overflow
    known /= size
    return float(known.mean() * size), float(known.std() * size), median


def _gather(
    table: Table, columns: Mapping[str, NDArray[np.float64]], missing: Missing, coordinates: bool
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Check the columns and stack the rows that stay. NaN remains only if it is to be imputed."""
    for name, column in columns.items():
        table.reject(name, np.isinf(column), "but a feature must be finite")
    if coordinates:
        for (name, column), limit in zip(columns.items(), (90, 360), strict=True):
            table.reject(name, np.abs(column) > limit, f"beyond {limit} degrees")
    values = np.column_stack(list(columns.values()))
    gaps = np.isnan(values)
    incomplete = gaps.any(axis=1)
    if missing == "impute" or not incomplete.any():
        return values, np.arange(len(values))
    where = some(name for name, gap in zip(columns, gaps.T, strict=True) if gap.any())
    if incomplete.all():
        raise ValueError(
            f"{table.source}: every row lacks a value in {where}; pass --impute or --columns"
        )
    if missing != "skip":
        rows = (np.flatnonzero(incomplete) + 1).tolist()
        raise ValueError(
            f"{table.source}: values are missing from {where} in row{'s' * (len(rows) > 1)} "
            f"{some(rows)}; pass --impute to fill in medians or --skip-missing to leave rows out"
        )
    return values[~incomplete], np.flatnonzero(~incomplete)
