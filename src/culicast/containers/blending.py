"""Turning candidates' held-out log-odds into one calibrated chance, and a threshold.

Rows of one group err together, so each step acts only on what whole groups bear out. Shares and
corrections that were fitted freely followed the noise, and ranked worse than the best candidate.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import chi2

from culicast.core.metrics import Floats

_STANDARD_ERRORS = 2.0
_BY_CHANCE = chi2.isf(0.01, 2)


@dataclass(frozen=True)
class Blend:
    intercept: float
    shares: Floats  # of each candidate's log-odds
    loss: float


def _losses(log_odds: Floats, rows: pd.DataFrame) -> Floats:
    truth, weight = rows["truth"].to_numpy(), rows["weight"].to_numpy()
    return weight * (np.logaddexp(0, log_odds) - truth * log_odds)


def _residuals(log_odds: Floats, rows: pd.DataFrame) -> Floats:
    return rows["weight"].to_numpy() * (expit(log_odds) - rows["truth"].to_numpy())


def _platt(log_odds: Floats, rows: pd.DataFrame) -> Floats:
    """The intercept and the slope that fit best. A slope never reverses the ranking."""

    def loss(line: Floats) -> tuple[float, Floats]:
        total = line[0] + line[1] * log_odds
        off = _residuals(total, rows)
        return _losses(total, rows).mean(), np.array([off.mean(), (off * log_odds).mean()])

    return minimize(loss, [0, 1], jac=True, bounds=[(-20, 20), (0, 5)]).x


def _calibration(log_odds: Floats, rows: pd.DataFrame) -> Floats:
    """Platt's correction, less the part of it that chance could explain, by a score test."""
    off = _residuals(log_odds, rows)
    by_group = np.array([np.bincount(rows["group"], part) for part in (off, off * log_odds)])
    total, centred = by_group.sum(1), by_group - by_group.mean(1, keepdims=True)
    evidence = total @ np.linalg.pinv(centred @ centred.T) @ total
    unchanged = np.array([0.0, 1.0])
    if evidence <= _BY_CHANCE:
        return unchanged
    return unchanged + (1 - _BY_CHANCE / evidence) * (_platt(log_odds, rows) - unchanged)


def blend(log_odds: Floats, rows: pd.DataFrame) -> Blend:
    """The mean of the candidates that are not clearly worse than the best, calibrated."""
    rows = rows.assign(group=pd.factorize(rows["group"])[0])
    lines = [_platt(column, rows) for column in log_odds.T]
    losses = [_losses(a + b * x, rows) for (a, b), x in zip(lines, log_odds.T, strict=True)]
    best = min(losses, key=np.sum)
    behind = np.array([np.bincount(rows["group"], each - best) for each in losses])
    kept = behind.sum(1) <= _STANDARD_ERRORS * behind.std(1) * math.sqrt(behind.shape[1])
    mean = log_odds[:, kept].mean(1)
    intercept, slope = _calibration(mean, rows)
    loss = _losses(intercept + slope * mean, rows).mean()
    return Blend(float(intercept), slope * kept / kept.sum(), float(loss))


def threshold_for(sensitivity: float, chances: Floats) -> float:
    """The highest cut that still reaches this share of the positives with these chances."""
    needed = math.ceil(round(sensitivity * len(chances), 9))
    return float(np.sort(chances)[-needed]) if len(chances) else 0.0
