"""Telling a dead feed from a quiet season, when only positives are listed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from culicast.core.steps import STEP_DAYS, days_into_year, years

Days = NDArray[np.datetime64]
DAY = np.timedelta64(1, "D")
SHORTEST_SILENCE_DAYS = 21
_TIMES_A_LONG_GAP = 1.5


@dataclass(frozen=True)
class Rhythm:
    """When in the year reports usually flow, and how long they may pause then."""

    days: Days  # distinct and sorted
    season: slice
    first: int  # days into the year; three in four earlier seasons had begun by then
    last: int  # and three in four were still going
    longest_pause: int

    @classmethod
    def of(cls, days: Days, season: slice, before: int) -> "Rhythm":
        """Learn it from the days with reports in years before `before`."""
        past = days[(years(days) < before) & _within(days, season)]
        seasons = np.split(days_into_year(past), np.flatnonzero(np.diff(years(past))) + 1)
        gaps = np.concatenate([np.diff(reports) for reports in seasons])
        if not len(gaps):  # nothing is usual yet
            return cls(days, season, first=0, last=0, longest_pause=366)
        long_gap = np.quantile(gaps, 0.95, method="lower")
        return cls(
            days,
            season,
            first=int(np.quantile([reports[0] for reports in seasons], 0.75)),
            last=int(np.quantile([reports[-1] for reports in seasons], 0.25)),
            longest_pause=max(SHORTEST_SILENCE_DAYS, int(_TIMES_A_LONG_GAP * long_gap)),
        )

    def too_quiet(self, since: Days, until: Days, steady: int) -> NDArray[np.bool_]:
        """Whether each span misses far more of one season's reporting days than a pause would.

        A season has begun, however early, once `steady` days with reports lie within one pause.
        """
        start, end = days_into_year(since), days_into_year(until)
        new_years = years(until) - years(since)
        recent = np.searchsorted(self.days, since, "right")
        recent -= np.searchsorted(self.days, since - self.longest_pause * DAY)
        begun = (recent >= steady) & _within(since, self.season)

        missed_from = np.where(begun, start, np.maximum(start, self.first))
        that_year = np.where(new_years, self.last, np.minimum(end, self.last)) - missed_from
        next_year = np.where(new_years > 1, self.last, np.minimum(end, self.last)) - self.first
        return np.maximum(that_year, next_year * (new_years > 0)) > self.longest_pause


def _within(days: Days, season: slice) -> NDArray[np.bool_]:
    step = days_into_year(days) // STEP_DAYS
    return (season.start <= step) & (step < season.stop)
