"""The cube's variables, and their calendars."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from culicast.core.language import Message
from culicast.core.rasters import Image
from culicast.core.steps import STEP_DAYS, STEPS_PER_YEAR
from culicast.sources import granule

MOST_IMPOSSIBLE = 0.01  # of an image's values


@dataclass(frozen=True)
class Layer:
    name: str
    title: str
    unit: str
    low: float  # no real value lies outside these
    high: float
    step: float  # values are stored as whole steps above `zero`
    zero: float
    days: int = 0  # of a period; 0 for a static layer
    latency: int = 0  # the usual most days from a period's end to its publication

    @property
    def per_step(self) -> int:
        return STEP_DAYS // self.days

    @property
    def stale_periods(self) -> int:
        """With this many of the newest unseen, what is known is over a step old."""
        return self.per_step + 1

    def impossible(self, values: Image) -> NDArray[np.bool_]:
        """Half a step of slack, for values that were rounded onto a limit."""
        return (values < self.low - self.step / 2) | (values > self.high + self.step / 2)

    def amount(self, change: float) -> Message:
        if self.unit:
            return Message("{change:+.1f} {unit}", change=change, unit=self.unit)
        return Message("{change:+.3f}", change=change)

    def period(self, day: date) -> int:
        """The period's place in one count that runs across years. Periods restart each January."""
        return (
            day.year * STEPS_PER_YEAR * self.per_step + (day.timetuple().tm_yday - 1) // self.days
        )

    def start(self, period: int) -> date:
        year, number = divmod(period, STEPS_PER_YEAR * self.per_step)
        return date(year, 1, 1) + timedelta(number * self.days)

    def end(self, period: int) -> date:
        return self.start(period + 1) - timedelta(1)


# The steps are the products' own, so a granule's values are stored exactly.
DATED = {
    layer.name: layer
    for layer in (
        Layer(granule.LST_DAY, Message("day temperature"), "°C", -80, 85, 0.02, -273.15, 8, 3),
        Layer(granule.LST_NIGHT, Message("night temperature"), "°C", -80, 60, 0.02, -273.15, 8, 3),
        Layer(granule.SOIL_MOISTURE, Message("soil moisture"), "%", 0, 100, 0.01, 0, 8, 2),
        Layer(granule.NDVI, "NDVI", "", -1, 1, 0.0001, -1, 16, 10),
    )
}
STATIC = {
    layer.name: layer
    for layer in (
        Layer(granule.ELEVATION, "elevation", "m", -500, 9000, 1, -500),
        Layer(granule.BUILT_UP, "built-up share", "", 0, 1, 0.001, 0),
        Layer(granule.LAND_COVER, "land cover", "", 0, 3, 1, 0),
    )
}
# Made from the others: where soil moisture is taken as 0, and each image's mean by area.
DRY_HEIGHTS = Layer("dry_heights", "dry heights", "", 0, 1, 1, 0)
AREA_MEANS = "area_means"
LAYERS = DATED | STATIC | {DRY_HEIGHTS.name: DRY_HEIGHTS}
