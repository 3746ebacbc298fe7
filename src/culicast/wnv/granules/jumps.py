"""Finding images in another unit than they were taken for, by their jump from their neighbours.

The size of a jump cannot tell units from weather or snow. So an image is refused only if its unit
was a guess, and another unit that people use would take the jump away, pixel by pixel.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import islice

import numpy as np

from culicast.core.errors import InputError, some
from culicast.core.rasters import Image
from culicast.wnv.granules.products import NDVI_COUNTS, ZERO_KELVIN
from culicast.wnv.granules.units import CELSIUS, KELVIN

POINTS = 400  # at which images are compared
_NEIGHBOURS = 3  # on each side
_NEAR_DAYS, _SAME_SEASON_DAYS = 48, 16


@dataclass(frozen=True)
class _Rival:
    """Another reading of the same numbers: the value as read * scale + offset."""

    name: str
    scale: float
    offset: float = 0.0
    jump: float = 20.0  # more than weather brings
    most: float = np.inf  # no real value lies further from 0


_RIVALS = {
    CELSIUS.name: (_Rival("°F", 5 / 9, -160 / 9), _Rival("°C x 10", 0.1)),
    KELVIN.name: (
        _Rival("°C x 10", 0.1, -ZERO_KELVIN / 10),
        _Rival("°C x 100", 0.01, -ZERO_KELVIN / 100),
        _Rival("°F x 10", 1 / 18, -ZERO_KELVIN / 18 - 160 / 9),
    ),
    NDVI_COUNTS.name: (
        _Rival("NDVI x 1000", 10, jump=0.1, most=1.001),
        _Rival("NDVI x 100", 100, jump=0.1, most=1.001),
    ),
}


@dataclass(frozen=True, eq=False)
class Sample:
    """An image's observed values at points that its series shares."""

    name: str
    day: date
    guessed_unit: str
    read: Callable[[], Image]  # called only if they are needed
    new: bool = True  # or it has passed before

    @cached_property
    def values(self) -> Image:
        return self.read()


def thinned(values: Image) -> Image:
    """For images that share a grid."""
    step = max(int((values.size / POINTS) ** 0.5), 1)
    return values[::step, ::step].flatten()


def check_jumps(all_series: Iterable[Sequence[Sample]]) -> None:
    odd = {sample: why for series in all_series for sample, why in _odd(series).items()}
    if odd:
        told = some(dict.fromkeys(f"{sample.name} ({why})" for sample, why in odd.items()), 10)
        raise InputError(
            f"{told}: the unit is not stated, and seems another. Convert or remove the file; or "
            "state its unit or scale, as gdal_edit -units degC or -scale 0.0001 does"
        )


def _odd(samples: Sequence[Sample]) -> dict[Sample, str]:
    samples = sorted(samples, key=lambda sample: (sample.day, sample.name))
    days = np.array([sample.day.toordinal() for sample in samples])
    new = [sample.day.toordinal() for sample in samples if sample.new]
    # A stored image is judged again once it has a new neighbour, as it may have had none.
    suspects = [
        position
        for position, (sample, day) in enumerate(zip(samples, days, strict=True))
        if sample.guessed_unit in _RIVALS
        and bisect_left(new, day - _NEAR_DAYS) < bisect_left(new, day + _NEAR_DAYS + 1)
    ]
    odd: dict[Sample, str] = {}
    # An odd image is no witness, so a run of them is found from its ends inwards.
    for order in (suspects, suspects[::-1]):
        for position in order:
            sample = samples[position]
            for side in _sides(days, position) if sample not in odd else ():
                if why := _jump(sample, (samples[n] for n in side if samples[n] not in odd)):
                    odd[sample] = why
                    break
        if not odd:
            return _all_faint(samples) if suspects else {}
    return dict(sorted(odd.items(), key=lambda item: item[0].day))


def _sides(days: np.ndarray, position: int) -> list[np.ndarray]:
    """The images before, those after, and those of the season in other years; nearest first."""
    apart = np.abs(days - days[position])
    near = np.flatnonzero(apart <= _NEAR_DAYS)
    in_season = np.abs((apart + 182) % 365.25 - 182) <= _SAME_SEASON_DAYS
    others = np.flatnonzero(in_season & (apart > _NEAR_DAYS))
    return [near[near < position][::-1], near[near > position], others[np.argsort(apart[others])]]


def _jump(sample: Sample, side: Iterable[Sample]) -> str:
    """What it seems to be in, if most of the nearest images that saw the same places agree."""
    seen = np.isfinite(sample.values)
    if not seen.any():
        return ""
    rivals = [
        rival
        for rival in _RIVALS[sample.guessed_unit]
        if np.mean(np.abs(sample.values[seen] * rival.scale + rival.offset) > rival.most) <= 0.01
    ]
    # A few pixels between clouds are often cloud themselves.
    overlaps = ((other, seen & np.isfinite(other.values)) for other in side if rivals)
    nearest = list(islice((o for o in overlaps if o[1].sum() >= seen.sum() / 5), _NEIGHBOURS))
    for rival in rivals:
        against = [pair for pair in nearest if _fits_better(rival, sample, *pair)]
        if 2 * len(against) > len(nearest):
            other, both = against[0]
            ours, theirs = (np.median(each.values[both]) for each in (sample, other))
            return (
                f"as {sample.guessed_unit} it jumps to {ours:.3g} from the {theirs:.3g} of "
                f"{other.name}, but it fits as {rival.name}"
            )
    return ""


def _fits_better(rival: _Rival, sample: Sample, other: Sample, both: np.ndarray) -> bool:
    read, usual = sample.values[both], other.values[both]
    converted = read * rival.scale + rival.offset
    gap, rest = np.abs(read - usual).mean(), np.abs(converted - usual).mean()
    if rest >= gap / 2:
        return False
    contrast = usual.std()
    if rival.scale <= 0.1 and contrast > max(4 * converted.std(), rival.jump / 100):
        return False  # it fits only by flattening the land, as any kelvin does when divided by 10
    if read.std() > 4 * contrast and (converted - usual).std() < 0.7 * contrast:
        return bool(gap > rival.jump / 10)  # the land's own pattern, magnified
    # Lone kelvin is a change of unit whichever way it is read, so a small jump will do.
    changed = sample.guessed_unit == KELVIN.name != other.guessed_unit
    return bool(gap > rival.jump / (10 if changed else 1))


def _all_faint(samples: Sequence[Sample]) -> dict[Sample, str]:
    """A whole series in NDVI x 1000 has no jump, but it would be bare ground throughout."""
    if any(
        s.guessed_unit != NDVI_COUNTS.name or (np.abs(s.values) > 0.1001).any() for s in samples
    ):
        return {}
    why = f"as {NDVI_COUNTS.name} no image is above 0.1, so it may be NDVI x 1000"
    return {sample: why for sample in samples if np.isfinite(sample.values).any()}
