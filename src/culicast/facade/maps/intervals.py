"""95% intervals that stay wide for few or unanimous values."""

import numpy as np
from scipy.special import betaincinv

from culicast.core.metrics import Floats

_TAIL = 0.025


def mean_interval(count: Floats, total: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """For the mean of values from 0 to 1, given their number, sum and sum of squares.

    Each end is that of a Bayesian bootstrap with one more value, at that end of the scale, taken
    from the beta distribution of the same mean and variance. For values that are all 0 or 1, this
    is exactly the Clopper-Pearson interval.
    """
    mirrored = count - total, count - 2 * total + squares
    return _lower_end(count, total, squares), 1 - _lower_end(count, *mirrored)


def _lower_end(count: Floats, total: Floats, squares: Floats) -> Floats:
    mean = total / (count + 1)
    variance = (squares / (count + 1) - mean**2) / (count + 2)
    with np.errstate(invalid="ignore", divide="ignore"):
        size = mean * (1 - mean) / variance - 1
        return np.where(variance > 0, betaincinv(mean * size, (1 - mean) * size, _TAIL), 0)
