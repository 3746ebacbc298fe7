"""What other seasons say of each area and of the time of year."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from culicast.core.metrics import Floats
from culicast.core.steps import STEPS_PER_YEAR
from culicast.wnv.area.surveillance import Snapshot

_PRIOR_STEPS = 0.5  # of the overall rate, so that no chance is exactly zero
_KEPT_PER_YEAR = 0.6  # a season's weight, for each year that it lies from the one forecast
_SHAPE_FLOOR = 0.003


@dataclass(frozen=True)
class History:
    overall: float  # the share of area-steps with a detection
    area_rate: Floats  # the same, by area
    step_rate: Floats  # the same, by step of the year
    recent_rate: Floats  # by area, with nearer seasons counting more
    seasons_positive: Floats  # by area: the weighted share of seasons with any detection
    shape: Floats  # `step_rate`, smoothed, since seasons start early or late

    @classmethod
    def of(cls, snapshot: Snapshot, seasons: Sequence[int], year: int, season: slice) -> "History":
        """Summarise `seasons` for a forecast in `year`. Unknown steps count neither way."""
        places = np.asarray(seasons) - snapshot.first_year
        known = np.zeros((len(places), STEPS_PER_YEAR), bool)
        known[:, season] = snapshot.known[places][:, season]
        positive = snapshot.positive[places] & known[..., None]
        areas = positive.shape[2]

        overall = max(positive.sum(), _PRIOR_STEPS) / (known.sum() * areas)
        prior = _PRIOR_STEPS * overall
        step_rate = (positive.sum((0, 2)) + prior) / (known.sum(0) * areas + _PRIOR_STEPS)
        listed = np.zeros(STEPS_PER_YEAR)
        listed[season] = step_rate[season]
        shape = np.convolve(listed, [0.2, 0.6, 0.2], "same") + _SHAPE_FLOOR

        # A part of a season weighs as much as that part usually holds.
        covered = known @ shape / shape[season].sum()
        nearness = _KEPT_PER_YEAR ** np.abs(np.asarray(seasons) - year)
        weight = nearness @ covered
        return cls(
            overall=float(overall),
            area_rate=(positive.sum((0, 1)) + prior) / (known.sum() + _PRIOR_STEPS),
            step_rate=step_rate,
            recent_rate=nearness @ positive.sum(1) / (weight * (season.stop - season.start)),
            seasons_positive=np.minimum(nearness @ positive.any(1) / weight, 1),
            shape=shape,
        )

    def baseline(self, step_number: int) -> Floats:
        """The usual chance: the area's past rate x the season's shape / the overall rate."""
        return np.minimum(self.area_rate * self.step_rate[step_number - 1] / self.overall, 1)
