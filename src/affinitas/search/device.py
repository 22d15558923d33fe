"""Dense vectors with the matrix products, and the sifting of them, on a PyTorch device.

The device only filters, exactly as the float32 estimates do on the CPU; the pairs that get through
are computed and ranked by the CPU's own code, so the result is the CPU's. Products are float64,
which neither TF32 nor autocast touches.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch

from affinitas.runtime import threads
from affinitas.runtime.arrays import Array, Columns, Floats, Indices, slices
from affinitas.search.base import Sifted
from affinitas.search.selection import MARGIN, Scores, Shortlist, Sorter, rank
from affinitas.search.vectors import Vectors

#: How many float64 scores make a block: 1 GB.
_BLOCK = 1 << 27
#: Ties can let a whole block through. More pairs than this are not brought to the host.
_PASSED = 1 << 22
_BUSY = threading.Lock()


def resolve(name: Any) -> Any:
    """The `torch.device` of this name, if it is there."""
    unknown = ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N'; got {name!r}.")
    try:
        device = torch.device(name)
    except RuntimeError, TypeError:
        raise unknown from None
    if device.type == "cpu":
        return device
    if device.type != "cuda":  # Apple's "mps" has no float64
        raise unknown
    if (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={name!r} was asked for, but PyTorch finds {torch.cuda.device_count() or 'no'} "
            "CUDA GPU here. Use device='cpu', or install a CUDA build of PyTorch."
        )
    # Without an index it means each thread's own current GPU, and ours would all take the first.
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


@contextmanager
def _turn() -> Iterator[None]:
    """One block at a time occupies the device, while other threads rank theirs."""
    with _BUSY:
        try:
            yield
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError(
                "The GPU has no room for the points in float64 and about 2 GB of scores. "
                "Free some of its memory, or use device='cpu'."
            ) from error


class DeviceVectors(Vectors):
    def __init__(self, queries: Array, targets: Array, embed: Any, curve: Any, device: Any):
        super().__init__(queries, targets, embed, curve)
        self.device = device

    def _settings(self) -> tuple[Any, ...]:
        return self.embed, self.curve, self.device

    def _tensor(self, array: Array) -> Any:
        # One blocking copy. A later conversion would be queued on this thread's CUDA stream, which
        # other threads do not wait for.
        return torch.tensor(array, dtype=torch.float64, device=self.device)

    @cached_property
    def _targets(self) -> Any:
        return self._tensor(self.lifted.targets)

    @contextmanager
    def scoring(self) -> Iterator[None]:
        with _turn():
            _ = self._targets
        with threads.serial_blas:  # `scores` stays on the CPU
            yield

    def block_rows(self) -> int:
        if self.device.type == "cpu":
            return super().block_rows()
        return int(np.clip(_BLOCK // self.shape[1], 1, 4096))

    def _product(self, factors: Scores, first: int = 0) -> Any:
        return self._tensor(factors.values) @ self._targets[first:].T

    def _contenders(self, factors: Scores, count: int) -> Array | None:
        """The rows and columns, in that order, that may be among each row's best `count`."""
        block, width = self._product(factors), self.shape[1]
        groups = min(width, 8 * count + 64)
        peaks = block[:, : width - width % groups].unflatten(1, (-1, groups)).amax(dim=1)
        level = peaks.topk(min(count, width), dim=1).values[:, -1]
        level = level - MARGIN * (self._tensor(factors.absolute) + factors.relative * level.abs())
        passed = block >= level[:, None]
        del block  # counting takes as much memory again
        return None if passed.count_nonzero() > _PASSED else passed.nonzero().T.cpu().numpy()

    def search(self, rows: Indices, columns: Columns, values: Floats) -> None:
        if not self.exhaustive:  # the tree needs no products
            return super().search(rows, columns, values)
        factors = self.factors(rows)
        with _turn():
            pairs = self._contenders(factors, columns.shape[1])
        if pairs is None:
            for part in slices(len(rows), super().block_rows()):
                super().search(rows[part], columns[part], values[part])
            return None
        i, k = pairs
        ends = np.searchsorted(i, np.arange(len(rows) + 1))
        found = Shortlist(ends, k.astype(np.uint32), np.empty(len(k)))
        self.make_exact(rows, found)
        return rank(found, Sorter.empty(int(np.diff(ends).max())), columns, values)

    def sift(self, rows: Indices, first: int, bracket: tuple[float, float], mass: Floats) -> Sifted:
        factors = self.factors(rows)
        edges = factors.edges(bracket, np.float64)
        with _turn():
            block, limits = self._product(factors, first), self._tensor(edges)
            below, above, masses = block < limits[:, :1], block >= limits[:, 1:], self._tensor(mass)
            sides = torch.stack([below.double() @ masses, above.double() @ masses], dim=1)
            i, k = (~(below | above)).nonzero().T.cpu().numpy()
            del block, below, above
        return Sifted(sides.cpu().numpy(), i, k, self.values(rows[i], k + first))
