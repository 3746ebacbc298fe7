"""Bringing one sensor's images to the level of another's.

They pass at different hours and retrieve differently, so the gap between them can be several
degrees, and it changes with the season. It can be told from weather only where both saw the same
periods.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from culicast.core.language import Message
from culicast.wnv.cube.images import Picture
from culicast.wnv.cube.layers import DATED

_FEWEST_PAIRS = 3
_SAME_SEASON_DAYS = 24
_SEASON_PAIRS = 14  # the latest, since Terra's hour of passing has drifted


def with_offsets(pictures: Sequence[Picture], sensor: str) -> list[Picture]:
    """Give each its offset to `sensor`, from pairs that were published no later than itself."""
    own = {picture.start: picture for picture in pictures if picture.sensor == sensor}
    pairs = [(p, own[p.start]) for p in pictures if p.sensor != sensor and p.start in own]
    others = np.array([other.sensor for other, _ in pairs], str)
    days = np.array([other.start.timetuple().tm_yday for other, _ in pairs])
    known = np.array([max(other.reported, ours.reported).toordinal() for other, ours in pairs])
    gaps = np.array([ours.mean - other.mean for other, ours in pairs])

    def offset(picture: Picture) -> float:
        usable = (others == picture.sensor) & (known <= picture.reported.toordinal())
        usable &= ~np.isnan(gaps)
        if usable.sum() < _FEWEST_PAIRS:
            return np.nan
        apart = np.abs((days[usable] - picture.start.timetuple().tm_yday + 182) % 365 - 182)
        near = apart <= max(_SAME_SEASON_DAYS, np.sort(apart)[_FEWEST_PAIRS - 1])
        return round(float(gaps[usable][near][-_SEASON_PAIRS:].mean()), 4)

    return [p if p.sensor == sensor else replace(p, offset=offset(p)) for p in pictures]


def shift_notes(pictures: Collection[Picture], sensors: Mapping[str, str]) -> list[str]:
    """What was measured and taken off, for each layer that has images from another sensor."""
    shifts = defaultdict(list)
    for picture in set(pictures):
        if picture.sensor != sensors[picture.layer]:
            shifts[picture.layer, picture.sensor].append(-picture.offset)
    return [
        Message(
            "{count} image of {layer} came from the sensor {sensor}, not {known}. Where both saw "
            "the same periods, it read {shift} on average; that shift was taken off.",
            "{count} images of {layer} came from the sensor {sensor}, not {known}. Where both saw "
            "the same periods, it read {shift} on average; that shift was taken off.",
            count=len(each),
            layer=DATED[layer].title,
            sensor=sensor,
            known=sensors[layer],
            shift=DATED[layer].amount(float(np.mean(sorted(each)))),
        )
        for (layer, sensor), each in sorted(shifts.items())
    ]
