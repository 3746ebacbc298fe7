"""Lagged weather and its anomalies over the 160 days before a forecast."""

import numpy as np
import pandas as pd

from culicast.core.metrics import Floats, ratio
from culicast.core.steps import STEPS_PER_YEAR, Issue, Step, step_indices
from culicast.wnv.area.prepare import WEATHER_KEYS

PREFIX = "weather_"
# Steps back from the last one seen. Ten separate lags would be too many for a few seasons.
_WINDOWS = {"1_32": range(2), "33_80": range(2, 5), "81_160": range(5, 10)}
_LAGS = 10
_NORMAL_YEARS = 10


def variable_of(feature: str) -> str:
    return feature.removeprefix(PREFIX).rsplit("_", 3)[0]


class Weather:
    def __init__(self, table: pd.DataFrame, areas: pd.DataFrame) -> None:
        self._variables = [name for name in table.columns if name not in WEATHER_KEYS]
        places = pd.Index(areas["area"]).get_indexer(table["area"])
        table = table[places >= 0]
        self._areas = len(areas)
        self._places = places[places >= 0]
        self._steps = step_indices(table["date"].to_numpy())  # ascending
        self._reported = table["reported"].to_numpy("datetime64[D]")
        self._values = table[self._variables].to_numpy(float)
        self._settled: dict[Step, tuple[np.datetime64, Floats]] = {}

    def features(self, issue: Issue) -> dict[str, Floats]:
        """NaN for an area and variable that lack the last step seen, or half of any window."""
        if not self._variables:
            return {}
        as_of = np.datetime64(issue.as_of)
        # (year back, lag, area, variable)
        means = np.array(
            [
                [
                    self._step_mean(issue.last_seen - (lag + back * STEPS_PER_YEAR), as_of)
                    for lag in range(_LAGS)
                ]
                for back in range(_NORMAL_YEARS + 1)
            ]
        )
        now = means[0]
        anomaly = now - _mean(means[1:])
        usable = ~np.isnan(now[0])
        for lags in _WINDOWS.values():
            usable &= np.isnan(now[lags]).mean(axis=0) <= 0.5
        return {
            f"{PREFIX}{name}_{days}_{kind}": column
            for days, lags in _WINDOWS.items()
            for kind, values in (("mean", now), ("anomaly", anomaly))
            for name, column in zip(
                self._variables, np.where(usable, _mean(values[lags]), np.nan).T, strict=True
            )
        }

    def _step_mean(self, step: Step, as_of: np.datetime64) -> Floats:
        """(area, variable), of the rows published by `as_of`."""
        if step in self._settled and self._settled[step][0] <= as_of:
            return self._settled[step][1]
        rows = slice(*np.searchsorted(self._steps, [step.index, step.index + 1]))
        published = self._reported[rows] <= as_of
        values, places = self._values[rows][published], self._places[rows][published]
        totals, counts = np.zeros((2, self._areas, len(self._variables)))
        np.add.at(totals, places, np.nan_to_num(values))
        np.add.at(counts, places, ~np.isnan(values))
        means = ratio(totals, counts)
        if published.all():
            self._settled[step] = (self._reported[rows].max(initial=np.datetime64(0, "D")), means)
        return means


def _mean(values: Floats) -> Floats:
    return ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))
