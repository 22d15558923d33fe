"""Listed pairs of points, as a sparse matrix in coordinate format."""

from typing import Any

import numpy as np
from scipy import sparse


def ends_overlap(pairs: Any) -> bool:
    """Whether some point is at both ends, unlike in pairs that lead from clients to sites."""
    apart = pairs.row != pairs.col
    return bool(np.isin(pairs.row[apart], pairs.col[apart]).any())


def mirrored(pairs: Any) -> Any:
    """In rows, with each pair also the other way round."""
    apart = pairs.row != pairs.col
    places = np.append(pairs.row, pairs.col[apart]), np.append(pairs.col, pairs.row[apart])
    return sparse.csr_array((np.append(pairs.data, pairs.data[apart]), places), shape=pairs.shape)
