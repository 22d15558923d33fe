"""A new process that imports and fits 100 points, beside scikit-learn, and the first compile."""

import os
import subprocess
import sys
import tempfile

from common import header, row, seconds, timed

PROGRAM = """from {} import AffinityPropagation
import numpy
AffinityPropagation().fit(numpy.random.default_rng(0).normal(size=(100, 2)))"""


def process(module, **variables):
    command = [sys.executable, "-c", PROGRAM.format(module)]
    return timed(lambda: subprocess.run(command, check=True, env=os.environ | variables), 1e-9)[0]


if __name__ == "__main__":
    runs = [(process("affinitas"), process("sklearn.cluster")) for _ in range(6)]
    ours, theirs = map(min, zip(*runs, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        first = process("affinitas", NUMBA_CACHE_DIR=folder)
    header("affinitas", "scikit-learn", "ratio (target 1.5)", "first compilation (target 30 s)")
    row(seconds(ours), seconds(theirs), f"{ours / theirs:.2f}", seconds(first))
