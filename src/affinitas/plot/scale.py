"""An axis for heavy tails, which would otherwise squeeze most points into one spot."""

from typing import NamedTuple, Self

import numpy as np

from affinitas.runtime.arrays import Array, Floats

#: An axis is compressed if the middle 80% of its distinct values take less than this share of it.
_SQUEEZED = 0.03
_TICKS = 8


class Compressed(NamedTuple):
    """Linear within about `width` of the centre, and logarithmic beyond, on both sides."""

    centre: float
    width: float
    ends: tuple[float, float]

    @classmethod
    def fitting(cls, values: Array) -> Self | None:
        """None if a linear axis will do."""
        least, low, centre, high, most = np.quantile(np.unique(values), [0, 0.1, 0.5, 0.9, 1])
        if not 0 < high - low < _SQUEEZED * (most - least):
            return None
        return cls(centre, (high - low) / 4, (least, most))

    def converted(self, gain: float, offset: float) -> Compressed:
        """The same axis for `gain * value + offset`."""
        centre, least, most = (gain * value + offset for value in (self.centre, *self.ends))
        return Compressed(centre, gain * self.width, (least, most))

    def forward(self, values: Array) -> Floats:
        return np.asarray(np.arcsinh((values - self.centre) / self.width))

    def inverse(self, places: Array) -> Floats:
        return np.asarray(self.centre + self.width * np.sinh(places))

    def ticks(self) -> Floats:
        """Round values, about evenly spaced on the page."""
        first, last = self.forward(np.array(self.ends))
        step = (last - first) / _TICKS
        places = np.arange(np.ceil(first / step), last / step) * step
        room = self.width * np.cosh(places) * min(step, 1.5) / 2
        digits = -np.floor(np.log10(room)).astype(int)
        rounded = np.unique(list(map(np.round, self.inverse(places), digits, strict=True))) + 0.0
        return np.asarray(rounded[(rounded >= self.ends[0]) & (rounded <= self.ends[1])])


def labelled(name: str, scale: Compressed | None) -> str:
    return f"{name}, far values compressed" if scale else name
