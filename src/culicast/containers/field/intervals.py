"""95% intervals that stay honest when few or no containers are positive."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from culicast.core.metrics import Floats

_TAIL = 0.025


def exact_share(share: Floats, draws: ArrayLike) -> tuple[Floats, Floats]:
    """Clopper and Pearson's interval, for a number of draws that need not be whole."""
    hits, misses = share * draws, (1 - share) * draws
    low = np.where(hits == 0, 0, betaincinv(hits, misses + 1, _TAIL))
    return low, np.where(misses == 0, 1, betaincinv(hits + 1, misses, 1 - _TAIL))
