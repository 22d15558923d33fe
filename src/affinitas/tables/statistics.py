"""Small summaries of a column, which add up over the parts of a table."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .layout import YEARS
from .numbers import is_typed, matches, numbers, tidy
from .table import Parts, Table

_SPELLINGS = 4  # no rule counts further
_PADDED = r"^0(\d{2,}|\d{4,}\.\d+)$"  # 007, or a census tract such as 020443.01
_AT_ONCE = 1 << 23  # values gathered in one process to look for repeats


class Profile(NamedTuple):
    """What the choice of columns depends on."""

    rows: int
    known: int  # cells with a number
    strays: int  # cells with something else
    spellings: frozenset[str]  # a few of those
    low: float
    high: float
    whole: bool
    padded: bool  # with leading zeros
    rounded: bool  # to hundreds, as amounts are and codes are not
    ascending: bool  # no number is below the last
    counts: bool  # each number is one more than the last
    zeros: int
    years: frozenset[int]  # the values, if all could be calendar years

    @staticmethod
    def of(table: Table, name: str) -> Profile:
        values, stray = numbers(table, name)
        known = _known(values)
        low, high = float(known.min(initial=np.inf)), float(known.max(initial=-np.inf))
        strays = table.text(name).filter(stray).cast(pa.large_string()) if stray.any() else None
        whole = bool(np.isfinite(known).all() and (np.floor(known) == known).all())
        steps = np.diff(known) if whole else np.array([-1])
        dated = whole and YEARS.start <= low and high < YEARS.stop
        return Profile(
            rows=len(values),
            known=len(known),
            strays=int(stray.sum()),
            spellings=frozenset(map(str, pc.unique(strays)[:_SPELLINGS] if strays else ())),
            low=low,
            high=high,
            whole=whole,
            padded=bool(len(known)) and _is_padded(table, name),
            rounded=whole and bool((np.round(known / 100) * 100 == known).all()),
            ascending=bool((steps >= 0).all()),
            counts=bool((steps == 1).all()),
            zeros=int((known == 0).sum()),
            years=frozenset(map(int, np.unique(known) if dated else ())),
        )

    def then(self, below: Profile) -> Profile:
        """The profile of these rows followed by others."""
        follows = not (self.known and below.known) or below.low == self.high + 1
        return Profile(
            rows=self.rows + below.rows,
            known=self.known + below.known,
            strays=self.strays + below.strays,
            spellings=self.spellings | below.spellings,
            low=min(self.low, below.low),
            high=max(self.high, below.high),
            whole=self.whole and below.whole,
            padded=self.padded or below.padded,
            rounded=self.rounded and below.rounded,
            ascending=self.ascending and below.ascending and below.low >= self.high,
            counts=self.counts and below.counts and follows,
            zeros=self.zeros + below.zeros,
            years=self.years | below.years,
        )


def _is_padded(table: Table, name: str) -> bool:
    if is_typed(table.cells[name]):
        return False
    text = table.text(name)
    candidates = pc.starts_with(pc.ascii_ltrim_whitespace(text), "0")  # far quicker than a pattern
    return bool(matches(tidy(text.filter(candidates)), _PADDED).any())


def is_distinct(parts: Parts, name: str, column: Profile) -> bool:
    """Whether no number repeats, in a column of whole numbers."""
    if column.counts or column.known > column.high - column.low + 1:
        return column.counts
    rounds = column.known // _AT_ONCE + 1 | 1  # odd, as serial numbers are often all even

    def share(remainder: int, part: Table) -> NDArray[np.float64]:
        known = _known(numbers(part, name).values)
        return np.extract(known % rounds == remainder, known)

    shares = (np.concatenate(parts.each(partial(share, turn))) for turn in range(rounds))
    return all(len(np.unique(values)) == len(values) for values in shares)


class Spread(NamedTuple):
    """What the scaling of a column depends on."""

    known: int
    low: float
    high: float
    mean: float
    deviation: float
    quantiles: NDArray[np.float64]  # the middles of equal shares, so a lone one is the median

    @staticmethod
    def of(column: NDArray[np.float64], quantiles: int) -> Spread | None:
        if not len(known := _known(column)):
            return None
        low, high, shares = float(known.min()), float(known.max()), min(quantiles, len(known))
        middles = np.quantile(known, (np.arange(shares) + 0.5) / shares, method="hazen")
        size = max(-low, high) or 1.0  # squares of the values themselves could overflow
        known /= size
        return Spread(len(known), low, high, known.mean() * size, known.std() * size, middles)


def pool(parts: list[Spread]) -> Spread:
    """The spread of the whole column, with its median for the only quantile."""
    known, low, high, means, deviations = np.array([part[:-1] for part in parts]).T
    share, size = known / known.sum(), max(-low.min(), high.max()) or 1.0
    mean = share @ means
    variance = share @ ((deviations / size) ** 2 + (means / size - mean / size) ** 2)
    values = np.concatenate([part.quantiles for part in parts])
    lengths, order = [len(part.quantiles) for part in parts], np.argsort(values)
    weight = np.repeat(known / lengths, lengths)[order]
    median = np.interp([known.sum() / 2], weight.cumsum() - weight / 2, values[order])
    deviation = float(np.sqrt(variance) * size)
    return Spread(int(known.sum()), low.min(), high.max(), float(mean), deviation, median)


def _known(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values[~np.isnan(values)]
