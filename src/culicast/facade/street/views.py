"""Which shots see which buildings."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from culicast.facade.street.tiles import Cell, Tiles
from culicast.sources.street.client import Aim, Shot
from culicast.sources.street.ground import LonLat, apart, moved, sight

REACH_M = 30
_TOO_CLOSE_M = 3  # the error of the positions would decide the direction
_ALWAYS_NEAR_M = 18
_MOST_OBLIQUE = 45  # degrees from square-on; beyond it, neighbours hide the building
_FLAT_TOLERANCE = 20  # degrees from a flat photo's centre
_FRONTAGE_M = 16  # the width that a cut takes in
_AIM_ABOVE_CAMERA_M = 2
_STEP_M = (3, 50)  # a move between shots that shows the street's direction
_STEPS_SEARCHED = 10
_CELL_M = 5


class Spot(NamedTuple):
    """A building to face, or the place where one should stand."""

    place: LonLat
    facing: float | None = None  # the heading from its street, where that is known
    building: str = ""
    area: str = ""


class View(NamedTuple):
    spot: Spot
    shot: Shot
    metres: float
    heading: float

    @property
    def aim(self) -> Aim:
        width = 2 * math.degrees(math.atan2(_FRONTAGE_M / 2, self.metres))
        pitch = math.degrees(math.atan2(_AIM_ABOVE_CAMERA_M, self.metres))
        return Aim(self.heading, min(pitch, 15), min(max(width, 35), 90))


class Street:
    """The shots of one search. Even those that cannot be used show where the streets run."""

    def __init__(self, shots: Sequence[Shot]) -> None:
        self.shots, self._courses = shots, dict(_courses(shots))
        self._tiles = Tiles(_CELL_M)
        self._by_cell: dict[Cell, list[Shot]] = defaultdict(list)
        for shot in shots:
            self._by_cell[self._tiles.cell(shot.camera)].append(shot)

    def has_course(self, shot: Shot) -> bool:
        return shot.id in self._courses

    def looks_along(self, shot: Shot) -> bool:
        """Whether it is a flat photo of the road ahead or behind."""
        return not shot.panorama and not self._across(shot, shot.heading or 0)

    def views_of(self, spot: Spot) -> Iterator[View]:
        near = [view for view in self._around(spot, REACH_M) if view.metres >= _TOO_CLOSE_M]
        # Much farther than the nearest camera is another street, with houses in between.
        farthest = max(_ALWAYS_NEAR_M, 1.5 * min((view.metres for view in near), default=0))
        for view in near:
            shot = view.shot
            if not shot.panorama:
                if shot.heading is None or apart(shot.heading, view.heading) > _FLAT_TOLERANCE:
                    continue
                view = view._replace(heading=shot.heading)
            square = spot.facing is None or apart(spot.facing, view.heading) <= _MOST_OBLIQUE
            if square and view.metres <= farthest and self._across(shot, view.heading):
                yield view

    def views_from(self, shot: Shot, setback_m: float) -> Iterator[View]:
        """To both sides of a panorama's street, or straight ahead of a flat photo."""
        if shot.heading is None:
            return
        ahead = self._courses.get(shot.id, shot.heading)
        for heading in (
            [(ahead + 90) % 360, (ahead - 90) % 360] if shot.panorama else [shot.heading]
        ):
            spot = Spot(moved(shot.camera, setback_m, heading), heading)
            yield View(spot, shot, setback_m, heading)

    def down_a_street(self, view: View) -> bool:
        """Whether cameras drove through its spot along the line of sight, as at a crossing."""
        passing = self._around(view.spot, view.metres / 2)
        return not all(self._across(other.shot, view.heading) for other in passing)

    def _across(self, shot: Shot, heading: float) -> bool:
        course = self._courses.get(shot.id)
        return course is None or apart(course, heading, 180) >= 90 - _MOST_OBLIQUE

    def _around(self, spot: Spot, metres: float) -> Iterator[View]:
        for cell in self._tiles.around(spot.place, metres):
            for shot in self._by_cell.get(cell, ()):
                distance, heading = sight(shot.camera, spot.place)
                if distance <= metres:
                    yield View(spot, shot, distance, heading)


def _courses(shots: Iterable[Shot]) -> Iterator[tuple[str, float]]:
    """Each camera's direction of travel. Its heading will not do: it may be mounted any way."""
    sequences = defaultdict(list)
    for shot in shots:
        if shot.sequence and shot.order is not None:
            sequences[shot.sequence].append(shot)
    for sequence in sequences.values():
        sequence.sort(key=lambda shot: shot.order or 0)
        for at, shot in enumerate(sequence):
            before = _step(shot, reversed(sequence[max(0, at - _STEPS_SEARCHED) : at]))
            after = _step(shot, sequence[at + 1 : at + 1 + _STEPS_SEARCHED])
            metres, heading = sight(before, after)
            if metres >= _STEP_M[0]:
                yield shot.id, heading


def _step(shot: Shot, others: Iterable[Shot]) -> LonLat:
    """The first camera position that is clear of this one; its own, if the sequence breaks off."""
    for other in others:
        metres, _ = sight(shot.camera, other.camera)
        if metres >= _STEP_M[0]:
            return other.camera if metres <= _STEP_M[1] else shot.camera
    return shot.camera
