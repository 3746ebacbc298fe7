"""Which image stands behind each feature of a forecast. Training and maps both ask here."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from culicast.core.errors import NotReadyError
from culicast.core.language import Message, few
from culicast.core.steps import STEPS_PER_YEAR, Issue
from culicast.wnv.cube.images import Picture
from culicast.wnv.cube.layers import DATED, Layer
from culicast.wnv.cube.reading import Cube

STEPS_BACK = 10
_MOST_STAND_INS = 0.25


def lag_count(layer: str) -> int:
    return STEPS_BACK * DATED[layer].per_step


def feature_names(layers: Sequence[str]) -> list[str]:
    """Lag 1 is the last period of the step before the buffer step."""
    return [f"{layer}_{lag:02d}" for layer in layers for lag in range(1, lag_count(layer) + 1)]


def ending(layer: str, day: date) -> Message:
    return Message("{layer} ends on {day}", layer=DATED[layer].title, day=day)


@dataclass(frozen=True)
class Lags:
    pictures: tuple[Picture, ...]  # one for each feature
    late: Mapping[str, date]  # layers that lack their newest period, and the last day they have
    stand_ins: int  # periods for which the image before was taken

    @property
    def through(self) -> date:
        """Every layer has imagery at least to this day."""
        ends: dict[str, date] = {}
        for picture in self.pictures:
            ends.setdefault(picture.layer, picture.end)
        return min(ends.values())

    @property
    def currency(self) -> dict[str, str]:
        """What every file made from these images says of their age."""
        return {"imagery_through": str(self.through), "late_imagery": " ".join(self.late) or "none"}


class Archive:
    def __init__(self, cube: Cube, sensors: Mapping[str, str]) -> None:
        """`sensors` has the layers in their order, each with the sensor that the model knows."""
        cube.require(list(sensors))
        self._sensors = sensors
        self._periods: dict[tuple[str, int], list[Picture]] = defaultdict(list)
        for name, sensor in sensors.items():
            for picture in sorted(cube.series(name, sensor), key=lambda p: p.sensor != sensor):
                self._periods[name, DATED[name].period(picture.start)].append(picture)

    def lags(self, issue: Issue) -> Lags:
        """Raises `NotReadyError` where too much had not been published by the issue's day."""
        pictures, late, stand_ins = [], {}, 0
        for name in self._sensors:
            layer = DATED[name]
            newest = layer.period(issue.last_seen.end)
            periods = range(newest, newest - lag_count(name), -1)
            allowed = int(_MOST_STAND_INS * len(periods))
            found = [self._latest(layer, period, allowed, issue) for period in periods]
            absent = [
                period
                for period, picture in zip(periods, found, strict=True)
                if picture is None or picture.start != layer.start(period)
            ]
            stale = set(periods[: layer.stale_periods]) <= set(absent)
            if stale or len(absent) > allowed or None in found:
                raise NotReadyError(self._why(layer, absent, stale, issue))
            pictures += [picture for picture in found if picture is not None]
            stand_ins += len(absent)
            # Daily files may stop early in their period.
            end = pictures[-len(periods)].end
            if newest in absent or (issue.last_seen.end - end).days > layer.days / 2:
                late[name] = end
        return Lags(tuple(pictures), late, stand_ins)

    def _published(self, layer: Layer, period: int, issue: Issue) -> list[Picture]:
        return [
            picture
            for picture in self._periods.get((layer.name, period), ())
            if picture.reported <= issue.as_of and picture.end <= issue.last_seen.end
        ]

    def _latest(self, layer: Layer, period: int, back: int, issue: Issue) -> Picture | None:
        for each in range(period, period - back - 1, -1):
            for picture in self._published(layer, each, issue):
                if not math.isnan(picture.offset):
                    return picture
        return None

    def _why(self, layer: Layer, absent: Sequence[int], stale: bool, issue: Issue) -> str:
        known = self._sensors[layer.name]
        if others := [p for period in absent for p in self._published(layer, period, issue)]:
            return Message(
                "The model knows {layer} from the sensor {known}, but the images for {days} are "
                "from {sensor}{shift}. Only periods that both saw can tell a sensor's shift from "
                "the weather: add three or more, or train on the new sensor with wnv-map.sensor",
                layer=layer.title,
                known=known,
                days=few(sorted(picture.start for picture in others), 2),
                sensor=others[0].sensor,
                shift=self._shift(layer, others),
            )
        if stale:
            earlier = (n for name, n in self._periods if name == layer.name and n < absent[0])
            ends = [p.end for period in earlier for p in self._published(layer, period, issue)]
            return Message(
                "The imagery is stale: as of {day}, {state}, and should reach {due}. Bring the "
                "rasters up to date",
                day=issue.as_of,
                state=ending(layer.name, max(ends))
                if ends
                else Message("{layer} has not begun", layer=layer.title),
                due=issue.last_seen.end,
            )
        return Message(
            "Too much imagery is missing: there is no {layer} for {days}",
            layer=layer.title,
            days=few(sorted(map(layer.start, absent)), 3),
        )

    def _shift(self, layer: Layer, others: Sequence[Picture]) -> str:
        """Against the same periods of earlier years, which is all there is without an overlap."""
        year, known = STEPS_PER_YEAR * layer.per_step, []
        for other in others:
            for period in range(layer.period(other.start) - year, 0, -year)[:10]:
                before = self._periods.get((layer.name, period), ())
                known += [other.mean - p.mean for p in before if p.sensor != other.sensor]
        if not known:
            return ""
        shift = layer.amount(sum(known) / len(known))
        return Message(", which reads {shift} against the same dates of earlier years", shift=shift)
