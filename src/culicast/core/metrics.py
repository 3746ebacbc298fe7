"""Scores of predictions, and their intervals from a bootstrap over groups.

A score takes a matrix of row weights, one line per resample, and returns one value per line, so
that a thousand resamples cost one sort.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# (rows with `truth`, the column to score, weights) -> one score per line of weights
Score = Callable[[pd.DataFrame, str, Floats], Floats]
_WEIGHTS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    score: Score
    higher_is_better: bool = True
    chance: float | None = None  # what predictions unrelated to the truth score

    def __call__(self, rows: pd.DataFrame, column: str = "prediction") -> float | None:
        """None where the rows cannot define it."""
        return _finite(self.score(rows, column, np.ones((1, len(rows))))[0]) if len(rows) else None


class Estimate(TypedDict):
    """A value with its 95% interval."""

    value: float | None
    low: float | None
    high: float | None


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where `bottom` is 0."""
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom != 0)


def _brier(rows: pd.DataFrame, column: str, weights: Floats) -> Floats:
    return ratio(weights @ (rows[column] - rows["truth"]).to_numpy(float) ** 2, weights.sum(1))


def _by_rank(truth: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weight of positives and of negatives at each distinct value, highest first."""
    order = np.argsort(-values, kind="stable")
    starts = np.flatnonzero(np.diff(values[order], prepend=np.inf))
    ranked = weights[:, order]
    positives = np.add.reduceat(ranked * truth[order], starts, axis=1)
    return positives, np.add.reduceat(ranked, starts, axis=1) - positives


def auc_within(stratum: str | None) -> Score:
    """The chance that a positive outranks a negative, among pairs that share `stratum`."""

    def score(rows: pd.DataFrame, column: str, weights: Floats) -> Floats:
        truth, values = rows["truth"].to_numpy(float), rows[column].to_numpy(float)
        strata = rows.groupby(stratum).indices.values() if stratum else [slice(None)]
        ordered, pairs = np.zeros((2, len(weights)))
        for among in strata:
            positives, negatives = _by_rank(truth[among], values[among], weights[:, among])
            ordered += (negatives * (positives.cumsum(1) - positives / 2)).sum(1)
            pairs += positives.sum(1) * negatives.sum(1)
        return ratio(ordered, pairs)

    return score


def _average_precision(rows: pd.DataFrame, column: str, weights: Floats) -> Floats:
    truth, values = rows["truth"].to_numpy(float), rows[column].to_numpy(float)
    positives, negatives = _by_rank(truth, values, weights)
    precision = ratio(positives.cumsum(1), (positives + negatives).cumsum(1))
    return ratio(np.nansum(precision * positives, axis=1), positives.sum(1))


BRIER = Metric("brier", "Brier score", _brier, higher_is_better=False)
AUC = Metric("auc", "AUC", auc_within(None), chance=0.5)
# Knowing that August is busier than May is no skill: a map must rank places on the same date.
AUC_WITHIN_STEP = Metric("auc_within_step", "AUC within a step", auc_within("start"), chance=0.5)
AVERAGE_PRECISION = Metric("average_precision", "average precision", _average_precision)


def _resamples(groups: pd.Series, count: int) -> Iterator[Floats]:
    codes, names = pd.factorize(groups, sort=True)
    random = np.random.default_rng(0)
    batch = max(1, _WEIGHTS_AT_ONCE // len(codes))
    for done in range(0, count, batch):
        size = min(batch, count - done)
        drawn = random.multinomial(len(names), np.full(len(names), 1 / len(names)), size)
        yield drawn.astype(float)[:, codes]


def _bootstrap(
    rows: pd.DataFrame, statistic: Callable[[Floats], Floats], resamples: int
) -> Estimate:
    value = _finite(statistic(np.ones((1, len(rows))))[0]) if len(rows) else None
    if value is None:
        return Estimate(value=None, low=None, high=None)
    drawn = np.concatenate([statistic(w) for w in _resamples(rows["group"], resamples)])
    low, high = np.nanquantile(drawn, [0.025, 0.975])
    return Estimate(value=value, low=_finite(low), high=_finite(high))


def estimate(metric: Metric, rows: pd.DataFrame, resamples: int = 1000) -> Estimate:
    """The score of `prediction`, resampling whole values of `group`."""
    return _bootstrap(rows, lambda weights: metric.score(rows, "prediction", weights), resamples)


def gain(metric: Metric, rows: pd.DataFrame, over: str, resamples: int = 1000) -> Estimate:
    """How much better `prediction` scores than the column `over`, as a share of the latter."""
    sign = 1 if metric.higher_is_better else -1

    def statistic(weights: Floats) -> Floats:
        ours, theirs = (metric.score(rows, column, weights) for column in ("prediction", over))
        return ratio(sign * (ours - theirs), np.abs(theirs))

    return _bootstrap(rows, statistic, resamples)


def standing(gained: Estimate) -> str:
    """A gain in words. A model beats or trails another only if the whole interval says so."""
    if gained["low"] is None or gained["high"] is None:
        return "cannot be compared with"
    low, high = round(gained["low"], 3), round(gained["high"], 3)  # as they are shown
    return "beats" if low > 0 else "trails" if high < 0 else "only ties"


def describe_gain(gained: Estimate) -> str:
    if gained["value"] is None or gained["low"] is None:
        return "not measurable"
    return f"{gained['value']:+.1%} (95% interval {gained['low']:+.1%} to {gained['high']:+.1%})"


def decimals(value: float | None, places: int = 3) -> str:
    return "n/a" if value is None else f"{value:.{places}f}"
