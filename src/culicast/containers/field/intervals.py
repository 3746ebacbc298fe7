"""95% intervals that respect clustering, and stay honest when few or no containers are positive.

What clusters carries the information of fewer, larger units. Their size is the variance between
premises over that of independent draws (as in Korn and Graubard's intervals). A few positives
cannot show it, so one imagined premise, of a size given as `lump`, is counted with them for
the end of the interval that they leave in doubt.
"""

from typing import Any

import numpy as np
from scipy.special import betaincinv, gammaincinv

from culicast.core.metrics import Floats

Interval = tuple[float, float, float]  # the estimate, low and high; NaN where there is none
_TAIL = 0.025
_NONE = (np.nan, np.nan, np.nan)


def exact_share(share: Any, draws: float) -> tuple[Any, Any]:
    """Clopper and Pearson's interval, for a number of draws that need not be whole."""
    hits, misses = share * draws, (1 - share) * draws
    low = np.where(hits == 0, 0, betaincinv(hits, misses + 1, _TAIL))
    return low, np.where(misses == 0, 1, betaincinv(hits + 1, misses, 1 - _TAIL))


def lump_size(amounts: Floats) -> float:
    """How many share a premise with the average container, itself included."""
    return float(amounts @ amounts / amounts.sum()) if amounts.any() else np.nan


def clustered_share(positive: Floats, inspected: Floats) -> Interval:
    """The share that are positive, from each premise's two numbers."""
    if not (total := inspected.sum()):
        return _NONE
    share = positive.sum() / total
    independent = total * share * (1 - share)
    seen, feared = _units(positive - share * inspected, independent, lump_size(inspected))
    low, _ = exact_share(share, total / (feared if share > 0.5 else seen))
    _, high = exact_share(share, total / (seen if share > 0.5 else feared))
    return share, float(low), float(high)


def clustered_rate(counts: Floats, exposure: Floats, lump: float) -> Interval:
    """Counts per unit of exposure, with the exact Poisson interval of the larger units."""
    if not (total := exposure.sum()):
        return _NONE
    rate = counts.sum() / total
    seen, feared = _units(counts - rate * exposure, counts.sum(), lump)
    low = gammaincinv(counts.sum() / seen, _TAIL) * seen / total if rate else 0.0
    return rate, low, gammaincinv(counts.sum() / feared + 1, 1 - _TAIL) * feared / total


def _units(residuals: Floats, independent_variance: float, lump: float) -> Floats:
    """Their size without the imagined premise, and with it."""
    variance = residuals @ residuals
    seen = max(1.0, float(variance / independent_variance)) if independent_variance else 1.0
    return np.array([seen, (variance + lump**2) / (independent_variance + lump)]).clip(seen)
