"""From a table to the numbers that are clustered, and the same again for a new table."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from .columns import find_coordinates
from .numbers import strict_numbers
from .selection import select
from .statistics import Spread, pool
from .table import Parts, Table, some

Missing = Literal["error", "impute", "skip"]
_QUANTILES = 500  # that each part contributes to a median


@dataclass(frozen=True)
class Preparation:
    """What was learned from a table: a feature is `(value or fill - centre) / scale`."""

    columns: tuple[str, ...]
    centre: tuple[float, ...]
    scale: tuple[float, ...]
    fill: tuple[float, ...]
    coordinates: bool = False  # the columns are latitude and longitude, in degrees

    def apply(self, table: Table, missing: Missing = "error") -> Features:
        """Prepare a new table, finding the columns by name."""
        values, rows = _gather(table, [*map(table.find, self.columns)], missing, self.coordinates)
        gaps = np.isnan(values)
        np.copyto(values, self.fill, where=gaps)
        values -= self.centre
        values /= self.scale
        return Features(values, rows, self, {}, int(gaps.sum()))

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
    table: Table, columns: Sequence[str] | None = None, *, missing: Missing = "error", **how: Any
) -> Features:
    """The features of a table, as `learn` chooses and scales them with the same options."""
    table = replace(table, parsed={})
    preparation, left_out = learn(table, columns, missing=missing, **how)
    return replace(preparation.apply(table, missing), left_out=left_out)


def learn(
    parts: Parts,
    columns: Sequence[str] | None = None,
    *,
    ignore: Iterable[str] = (),
    weight: str | None = None,
    candidates: str | None = None,
    text: str | None = None,
    coordinates: bool = False,
    standardize: bool = True,
    missing: Missing = "error",
) -> tuple[Preparation, dict[str, str]]:
    """Choose the features and their scaling, and say why each other column is left out.

    `ignore`, `weight`, `candidates` and `text` name columns that the default choice must leave out.
    Coordinates stay as latitude and longitude in degrees.
    """
    table = parts.head
    roles = {"weight": weight, "candidates": candidates, "text": text}
    reserved = dict.fromkeys(map(table.find, ignore), "ignored")
    reserved |= {table.find(name): role for role, name in roles.items() if name is not None}
    names = [table.find(name) for name in columns] if columns else None
    if coordinates:
        names = find_coordinates(table, names)
    if names:
        used = list(dict.fromkeys(names))
        left_out = {n: reserved.get(n, "not chosen") for n in table.names if n not in used}
        present = parts.each(lambda p: [not np.isnan(strict_numbers(p, n)).all() for n in used])
        for name, found in zip(used, np.any(present, axis=0), strict=True):
            if not found:
                raise ValueError(f"{table.source}: column {name!r} has no numbers")
    else:
        used, left_out = select(parts, reserved)

    def measure(part: Table) -> list[Spread | None]:
        values, _ = _gather(part, used, missing, coordinates, learning=True)
        return [Spread.of(column, _QUANTILES if part.is_part else 1) for column in values.T]

    spreads = [list(filter(None, column)) for column in zip(*parts.each(measure), strict=True)]
    if not all(spreads):
        raise _no_complete_row(table, used)
    learned = [_scaling(pool(column), standardize and not coordinates) for column in spreads]
    centre, scale, fill = zip(*learned, strict=True)
    return Preparation(tuple(used), centre, scale, fill, coordinates), left_out


def _scaling(column: Spread, standardize: bool) -> tuple[float, float, float]:
    median = float(column.quantiles[0])
    if not standardize:
        return 0.0, 1.0, median
    if column.low == column.high:
        return median, 1.0, median
    return column.mean, column.deviation, median


def _no_complete_row(table: Table, names: Iterable[str]) -> ValueError:
    return ValueError(
        f"{table.source}: every row lacks a value in {some(names)}; pass --impute or --columns"
    )


def _gather(
    table: Table,
    names: Sequence[str],
    missing: Missing,
    coordinates: bool,
    *,
    learning: bool = False,
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Check the columns and stack the rows that stay. NaN remains only if it is to be imputed."""
    columns = {name: strict_numbers(table, name) for name in names}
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
    where = [name for name, gap in zip(columns, gaps.T, strict=True) if gap.any()]
    if incomplete.all() and not table.is_part and (learning or missing != "skip"):
        raise _no_complete_row(table, where)
    if missing != "skip":
        if not table.is_part and gaps[0].all() and incomplete.sum() == 1:
            raise ValueError(
                f"{table.source}: found no number for {some(where)} in row 1; if it gives units or "
                "continues the header, delete it or pass --skip-missing, and otherwise --impute"
            )
        rows = (table.start + np.flatnonzero(incomplete) + 1).tolist()
        raise ValueError(
            f"{table.source}: values are missing from {some(where)} "
            f"in row{'s' * (len(rows) > 1)} {some(rows)}; "
            "pass --impute to fill in medians or --skip-missing to leave rows out"
        )
    return values[~incomplete], np.flatnonzero(~incomplete)
