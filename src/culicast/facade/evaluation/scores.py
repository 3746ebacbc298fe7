"""The two scores by which grades are compared."""

import pandas as pd

from culicast.core.metrics import Floats, Metric, ratio


def _mae(rows: pd.DataFrame, column: str, weights: Floats) -> Floats:
    return ratio(weights @ (rows[column] - rows["truth"]).abs().to_numpy(float), weights.sum(1))


def _kappa(rows: pd.DataFrame, column: str, weights: Floats) -> Floats:
    """One less the squared error's share of what it would be with the predictions shuffled.

    Distances are in grades, so one that never occurs leaves the scale as it is. Sums of whole
    numbers are exact, so a constant scores exactly 0.
    """
    truth, given = rows["truth"].to_numpy(float), rows[column].to_numpy(float)
    count = weights.sum(1)
    shuffled = count * (weights @ (truth**2 + given**2)) - 2 * (weights @ truth) * (weights @ given)
    return 1 - ratio(count * (weights @ (truth - given) ** 2), shuffled)


MAE = Metric("mae", "mean absolute error", _mae, higher_is_better=False)
KAPPA = Metric("kappa", "quadratic kappa", _kappa, chance=0.0)
