"""Telling a dead feed from a quiet season, when only positives are listed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from culicast.core.steps import STEP_DAYS, days_into_year, years

Days = NDArray[np.datetime64]
_SHORTEST_SILENCE_DAYS = 21
_TIMES_A_LONG_GAP = 1.5


@dataclass(frozen=True)
class Rhythm:
    """When in the year reports usually flow, and how long they may pause then."""

    first: int  # days into the year
    last: int
    longest_pause: float

    @classmethod
    def of(cls, days: Days, season: slice, before: int) -> "Rhythm":
        """Learn it from the distinct, sorted days with reports in years before `before`."""
        into = days_into_year(days)
        kept = (years(days) < before) & (season.start <= into // STEP_DAYS)
        kept &= into // STEP_DAYS < season.stop
        if not kept.any():
            return cls(first=0, last=-1, longest_pause=np.inf)
        seasons = np.split(into[kept], np.flatnonzero(np.diff(years(days[kept]))) + 1)
        first = int(np.median([reports[0] for reports in seasons]))
        last = int(np.median([reports[-1] for reports in seasons]))
        gaps = np.concatenate([np.diff(reports) for reports in seasons])
        long_gap = np.quantile(gaps, 0.95, method="lower") if len(gaps) else np.inf
        return cls(first, last, max(_SHORTEST_SILENCE_DAYS, _TIMES_A_LONG_GAP * float(long_gap)))

    def too_quiet(self, since: Days, until: Days) -> NDArray[np.bool_]:
        """Whether each span holds far more of the usual reporting days than a pause would."""
        return self._reporting_days(until) - self._reporting_days(since) > self.longest_pause

    def _reporting_days(self, days: Days) -> NDArray[np.int64]:
        length = self.last - self.first + 1
        return years(days) * length + np.clip(days_into_year(days) - self.first + 1, 0, length)
