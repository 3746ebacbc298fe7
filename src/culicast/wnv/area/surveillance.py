"""What surveillance had shown by a given day. Labels, features and baselines all start here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from culicast.core.errors import InputError
from culicast.core.schema import Tables
from culicast.core.steps import STEPS_PER_YEAR, Step, step_indices, years
from culicast.wnv.area.params import AreaParams
from culicast.wnv.area.silence import DAY, Days, Rhythm

_REPORTS_AWAITED = 0.9
_STRAY_SHARE = 0.02
# Missing a dead feed costs more than a false alarm, but a pause that has ended was likely real.
_STEADY_FOR_ALARM, _STEADY_FOR_GAP = 2, 3


@dataclass(frozen=True)
class Snapshot:
    """Arrays run over (year from `first_year`, step of the year, surveilled area)."""

    first_year: int
    positive: NDArray[np.bool_]
    known: NDArray[np.bool_]  # (year, step): no detection there means that there was none
    silent: NDArray[np.bool_]  # (year, step): the feed was dead for some or all of it
    # The positive ones: date, step (its index), area (its place), host, count.
    reports: pd.DataFrame
    last_report: date | None
    silent_since: date | None  # set if reports have stopped for far longer than usual

    def seasons(self, season: slice) -> list[int]:
        """The years that have labels."""
        return [self.first_year + int(y) for y in np.flatnonzero(self.known[:, season].any(axis=1))]

    def at(self, step: Step) -> tuple[int, int]:
        return step.year - self.first_year, step.number - 1

    def known_among(self, steps: Sequence[Step]) -> list[Step]:
        return [step for step in steps if self.known[self.at(step)]]

    def truth(self, steps: Sequence[Step]) -> NDArray[np.int64]:
        """Labels by step, then by area."""
        return np.array([self.positive[self.at(step)] for step in steps], np.int64).ravel()


class Surveillance:
    def __init__(self, tables: Tables, params: AreaParams) -> None:
        self.params = params
        self.areas = tables["areas"][tables["areas"]["surveilled"]].reset_index(drop=True)
        detections = tables["detections"]
        if detections.empty:
            raise InputError("No detection had been reported by that date; choose a later one")
        self._dated = detections["date"].to_numpy("datetime64[D]")
        self._reported = detections["reported"].to_numpy("datetime64[D]")
        self._years = years(self._dated)
        self.first_year = int(self._years.min())
        self._rows = pd.DataFrame(
            {
                "date": self._dated,
                "step": step_indices(self._dated),
                "area": pd.Index(self.areas["area"]).get_indexer(detections["area"]),
                "host": pd.factorize(detections["host"], sort=True)[0],
                "count": detections["count"].to_numpy(),
            }
        )
        self._complete_through = tables["feed"]["complete_through"].to_numpy("datetime64[D]")[0]

    @cached_property
    def last_day(self) -> date:
        """The latest day that the data says anything of."""
        day: date = np.fmax(self._reported.max(), self._complete_through).item()
        return day

    def on(self, as_of: date, last_seen: Step | None = None) -> Snapshot:
        """All that was reported by `as_of`, of the steps up to `last_seen`."""
        today = np.datetime64(as_of)
        arrived = self._reported <= today
        arrived &= self._years >= _first_real_year(self._years[arrived])
        dated, reported = np.unique(self._dated[arrived]), np.unique(self._reported[arrived])
        complete = np.minimum(self._complete_through, today)
        first_year = min([as_of.year, *years(dated[:1]).tolist()])
        # One year more, since a forecast made in late December is for January.
        shape = (as_of.year + 2 - first_year, STEPS_PER_YEAR)
        starts, ends = _step_bounds(first_year, shape[0])
        seen = ends <= (today if last_seen is None else np.datetime64(last_seen.end))

        known, silent = np.zeros((2, len(starts)), bool)
        silent_since = None
        if len(dated):
            # One prompt report does not show that the slower ones of its step are in.
            delays = (self._reported - self._dated)[arrived].astype(int)
            settled = reported[-1] - DAY * int(
                np.quantile(delays, _REPORTS_AWAITED, method="lower")
            )
            horizon = np.fmax(min(dated[-1], settled), complete)
            silent = self._gaps(dated, starts, ends, as_of.year, complete)
            last_sign = np.fmax(reported[-1], complete)
            if Rhythm.of(reported, self.params.season, as_of.year).too_quiet(
                last_sign, np.asarray(today), _STEADY_FOR_ALARM
            ):
                silent |= ends > horizon
                silent_since = last_sign.item()
            known = seen & (ends <= horizon) & ~silent

        offset = first_year * STEPS_PER_YEAR
        reports = self._rows[arrived & (self._rows["area"] >= 0) & (self._rows["count"] > 0)]
        reports = reports[seen[reports["step"] - offset]]
        positive = np.zeros((len(starts), len(self.areas)), bool)
        positive[reports["step"] - offset, reports["area"]] = True
        return Snapshot(
            first_year,
            positive.reshape(*shape, -1),
            known.reshape(shape),
            (silent & seen).reshape(shape),
            reports,
            reported[-1].item() if len(reported) else None,
            silent_since,
        )

    def _gaps(
        self, dated: Days, starts: Days, ends: Days, year: int, complete: np.datetime64
    ) -> NDArray[np.bool_]:
        """Steps that lie wholly inside a long silence that ended, or before the data begin."""
        since = np.concatenate([starts[:1] - DAY, np.fmax(dated[:-1], complete)])
        too_long = Rhythm.of(dated, self.params.season, year).too_quiet(
            since, dated, _STEADY_FOR_GAP
        )
        inside = (since[too_long, None] < ends) & (ends < dated[too_long, None])
        return np.asarray(inside.any(axis=0) & ~np.isin(step_indices(starts), step_indices(dated)))


def _first_real_year(row_years: NDArray[np.int64]) -> int:
    """Skip a few rows, such as a mistyped year, that two empty years or more part from the rest."""
    present, rows = np.unique(row_years, return_counts=True)
    stray = (np.diff(present) > 2) & (rows.cumsum()[:-1] <= _STRAY_SHARE * rows.sum())
    return int(present[1:][stray].max(initial=0))


def _step_bounds(first_year: int, count: int) -> tuple[Days, Days]:
    first = Step(first_year, 1)
    edges = np.array(
        [(first + n).start for n in range(count * STEPS_PER_YEAR + 1)], "datetime64[D]"
    )
    return edges[:-1], edges[1:] - DAY
