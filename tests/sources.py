"""A way to the library's inner parts, for tests of those."""

from affinitas import metrics


def source_of(affinity, data):
    return metrics.resolve(affinity).fit(data).source
