"""Pictures of a clustering. Each function draws on `ax`, or on a new figure, and returns it."""

from affinitas.plot.curves import convergence, path
from affinitas.plot.matrix import heatmap
from affinitas.plot.scatter import clusters
from affinitas.plot.tree import dendrogram

__all__ = ["clusters", "convergence", "dendrogram", "heatmap", "path"]
