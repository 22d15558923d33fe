"""Dense vectors with the matrix products, and the sifting of them, on a PyTorch device.

The device only filters, exactly as the float32 screen does on the CPU; the pairs that get through
are computed and ranked by the CPU's own code, so the result is the CPU's. Products are float64,
which neither TF32 nor autocast touches.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from affinitas.runtime.arrays import Array, Columns, Floats, Indices
from affinitas.similarity.base import Sifted
from affinitas.similarity.selection import MARGIN, Scores, Shortlist, Sorter, rank
from affinitas.similarity.vectors import Vectors

#: One block at a time occupies the device, while other threads rank theirs.
_BUSY = threading.Lock()


def resolve(name: Any) -> Any:
    """The `torch.device` of this name, if it is there."""
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N'; got {name!r}.") from None
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N'; got {name!r}.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={name!r} was asked for, but PyTorch finds {torch.cuda.device_count() or 'no'} "
            "CUDA GPU here. Use device='cpu', or install a CUDA build of PyTorch."
        )
    return device


class DeviceVectors(Vectors):
    device: Any

    @classmethod
    def of(cls, source: Vectors, device: Any) -> Self:
        moved = cls(source.queries, source.targets, source.embed, source.curve)
        moved.device = device
        return moved

    def between(self, queries: Array, targets: Array) -> Self:
        return self.of(Vectors(queries, targets, self.embed, self.curve), self.device)

    def _tensor(self, array: Array) -> Any:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.device).double()

    @cached_property
    def _targets(self) -> Any:
        return self._tensor(self.screen.targets)

    @contextmanager
    def scoring(self) -> Iterator[None]:
        _ = self._targets
        yield

    def block_rows(self) -> int:
        return int(
            np.clip((1 << (27 if self.device.type == "cuda" else 23)) // self.shape[1], 16, 4096)
        )

    def _product(self, factors: Scores, first: int = 0) -> Any:
        return self._tensor(factors.values) @ self._targets[first:].T

    def search(self, rows: Indices, columns: Columns, values: Floats) -> None:
        if not self.exhaustive:  # the tree needs no products
            return super().search(rows, columns, values)
        factors, count, width = self.factors(rows), columns.shape[1], self.shape[1]
        groups = min(width, 8 * count + 64)
        with _BUSY:
            block = self._product(factors)
            peaks = block[:, : width - width % groups].unflatten(1, (-1, groups)).amax(dim=1)
            level = peaks.topk(count, dim=1).values[:, -1]
            level = level - MARGIN * (
                self._tensor(factors.absolute) + factors.relative * level.abs()
            )
            i, k = (block >= level[:, None]).nonzero().T.cpu().numpy()
            del block
        ends = np.searchsorted(i, np.arange(len(rows) + 1))
        found = Shortlist(ends, k.astype(np.uint32), np.empty(len(k)))
        self.make_exact(rows, found)
        return rank(found, Sorter.empty(int(np.diff(ends).max())), columns, values)

    def sift(self, rows: Indices, first: int, bracket: tuple[float, float], mass: Floats) -> Sifted:
        factors = self.factors(rows)
        with _BUSY:
            block, edges = (
                self._product(factors, first),
                self._tensor(factors.edges(bracket, np.float64)),
            )
            below, above, masses = block < edges[:, :1], block >= edges[:, 1:], self._tensor(mass)
            sides = torch.stack([below.double() @ masses, above.double() @ masses], dim=1)
            i, k = (~(below | above)).nonzero().T.cpu().numpy()
            del block, below, above
        return Sifted(sides.cpu().numpy(), i, k, self.values(rows[i], k + first))
