"""Infection rates from pools of unequal size.

A pool of m mosquitoes is negative with chance exp(-m * h), where h = -log(1 - rate). The estimate
is the maximum likelihood with Firth's bias correction; the interval inverts the score test.
"""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from culicast.core.cells import plain
from culicast.core.errors import InputError, name_rows
from culicast.core.schema import Column, Schema, Spelling, required
from culicast.core.tables import read_table

_Z = NormalDist().inv_cdf(0.975)
_LEAST_HAZARD, _MOST_HAZARD = 1e-15, 30.0
_POOL_COLUMNS = (required("pool_size", "integer"), required("result", "flag"))
_RESULT_COLUMNS = ["pools", "positive", "tested", "rate", "low", "high"]


class Rate(NamedTuple):
    """Shares of mosquitoes, from 0 to 1, with a 95% interval."""

    rate: float
    low: float
    high: float


def infection_rate(pool_sizes: ArrayLike, results: ArrayLike) -> Rate:
    sizes, which = np.unique(np.asarray(pool_sizes, float), return_inverse=True)
    pools, positive = np.bincount(which), np.bincount(which, np.asarray(results, float))

    def score(hazard: float) -> float:
        return float((sizes * (positive / -np.expm1(-sizes * hazard) - pools)).sum())

    def information(hazard: float) -> np.ndarray:
        exposure = np.minimum(sizes * hazard, 600)
        return np.asarray(pools * sizes**2 / np.expm1(exposure))

    def corrected(hazard: float) -> float:
        shares = information(hazard)
        return score(hazard) - (sizes @ shares / shares.sum() - 1) / 2

    def z(hazard: float) -> float:
        return score(hazard) / float(np.sqrt(information(hazard).sum()))

    some_positive, some_negative = positive.sum() > 0, (positive < pools).any()
    rate = _first_root(corrected) if some_positive else 0.0
    low = _first_root(lambda hazard: z(hazard) - _Z) if some_positive else 0.0
    high = _first_root(lambda hazard: z(hazard) + _Z) if some_negative else 1.0
    return Rate(rate, min(low, rate), max(high, rate))


def _first_root(falling: Callable[[float], float]) -> float:
    """The lowest rate at which a function of the hazard falls through zero, or 1."""
    lower = _LEAST_HAZARD
    while lower < _MOST_HAZARD:
        if falling(upper := lower * 4) < 0:
            return float(-np.expm1(-brentq(falling, lower, upper, xtol=1e-300, rtol=1e-12)))
        lower = upper
    return 1.0


def read_pools(path: Path, by: Sequence[str], spelling: Spelling) -> pd.DataFrame:
    if clash := {*by} & {*_RESULT_COLUMNS, "pool_size", "result"}:
        raise InputError(f"--by cannot take {clash.pop()!r}; rename it with --column NEW=OLD")
    keys = (Column(name, required=True) for name in by)
    pools = read_table(path, Schema("pools", (*_POOL_COLUMNS, *keys)), spelling)
    if pools.empty:
        raise InputError(f"{path} has no rows")
    for bad, problem in (
        (~(pools["pool_size"] >= 1), "pool_size must be 1 or more; fill it in or remove the row"),
        (pools["result"].isna(), "result is empty; fill it in or remove the row"),
    ):
        if bad.any():
            raise InputError(f"{path}, {name_rows(pools.index[bad])}: {problem}")
    return pools


def infection_rates(pools: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """`rate`, `low` and `high` per 1,000 for each combination of the `by` columns."""
    sizes, results = pools["pool_size"].to_numpy(float), pools["result"].to_numpy(bool)
    keys = pools[list(by)].fillna("")
    alike = keys.map(cache(plain))
    members = alike.groupby(list(by)).indices.values() if by else [np.arange(len(pools))]
    rates = [
        (
            *keys.iloc[rows[0]],
            len(rows),
            int(results[rows].sum()),
            int(sizes[rows].sum()),
            *(1000 * share for share in infection_rate(sizes[rows], results[rows])),
        )
        for rows in members
    ]
    return pd.DataFrame(rates, columns=[*by, *_RESULT_COLUMNS])
