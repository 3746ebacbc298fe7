"""Averages over nearby areas."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree

_NEIGHBOURS = 24
_REACH = 0.7  # in usual distances from an area to its nearest, so any size of area works


def nearby_weights(areas: pd.DataFrame) -> csr_array:
    """A matrix whose product with values by area gives their mean around each area."""
    count = min(_NEIGHBOURS, len(areas) - 1)
    if not count:
        return csr_array((1, 1))
    centres = areas[["x", "y"]].to_numpy()
    distance, which = KDTree(centres).query(centres, k=range(2, count + 2))
    reach = _REACH * max(float(np.median(distance[:, 0])), 1)
    weights = np.exp((distance[:, :1] - distance) / reach)
    weights /= weights.sum(axis=1, keepdims=True)
    rows = np.repeat(np.arange(len(areas)), count)
    return csr_array((weights.ravel(), (rows, which.ravel())), shape=(len(areas), len(areas)))
