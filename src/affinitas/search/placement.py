"""Where a source computes."""

import warnings
from typing import Any

from affinitas.runtime import extras
from affinitas.search.base import Similarity
from affinitas.search.vectors import Vectors
lazy from affinitas.search.device import DeviceVectors, resolve


def on_device(source: Similarity, device: Any) -> Similarity:
    """The source with its products on a PyTorch device. The name "cpu" needs no PyTorch."""
    if device is None or (isinstance(device, str) and device == "cpu"):
        return source
    extras.require("torch", "gpu", f"device={device!r}")
    device = resolve(device)
    if type(source) is not Vectors:
        warnings.warn(
            "This similarity runs on the CPU: a device serves dense vectors under Euclidean "
            "distances, angles and distances over the Earth.",
            stacklevel=2,
        )
        return source
    return DeviceVectors(source.queries, source.targets, source.embed, source.curve, device)
