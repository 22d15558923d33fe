"""A way to the library's inner parts, for tests of those."""

import numpy as np

from affinitas import metrics
from affinitas.problem.problem import Problem


def source_of(affinity, data):
    return metrics.resolve(affinity).fit(data).source


def problem_of(source, preference, n_clusters=None):
    size = len(preference)
    return Problem(
        source, preference, np.ones(size), np.zeros(size, bool), np.arange(size), None, n_clusters
    )
