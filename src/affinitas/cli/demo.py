"""`affinitas demo`: the handwritten digits that ship with scikit-learn."""

import numpy as np
import pyarrow as pa
from sklearn.datasets import load_digits

from affinitas import metrics, tables

from . import clustering, summary
from .dataset import Dataset
from .outputs import Outputs
from .screen import Screen


def run(plot: str) -> int:
    screen = Screen(stderr=False)
    outputs = Outputs([], screen, picture=plot)
    pixels, digit = load_digits(return_X_y=True)
    data = Dataset(
        pixels,
        metrics.resolve("euclidean"),
        np.arange(len(digit)),
        "the 64 pixels of each handwritten digit, but not which digit it is",
        tables.Table(pa.table({"digit": digit}), "the digits"),
    )
    result = clustering.fit(data, verbose=Screen().live)
    summary.show(result, screen)
    same = np.mean(digit[result.exemplars[result.labels]] == digit)
    screen.say(f"{same:.0%} of the images show the same digit as their exemplar.")
    outputs.picture(result.draw)
    return outputs.finish()
