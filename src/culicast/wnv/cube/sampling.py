"""The cube's images at the points where they are compared, file by file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np

from culicast.core.files import digest
from culicast.core.rasters import Grid, Image
from culicast.sources.granule import Granule
from culicast.wnv.cube.images import Entry, decode, without_fills
from culicast.wnv.cube.layers import DATED
from culicast.wnv.cube.region import Region
from culicast.wnv.cube.shelf import Shelf
from culicast.wnv.granules.images import Decoded
from culicast.wnv.granules.jumps import Sample, check_jumps, thinned


@dataclass(frozen=True)
class FileSample:
    """Taken before tiles and days are merged, since a mean would hide an odd one."""

    name: str
    day: date
    guessed_unit: str
    place: str
    values: bytes

    @classmethod
    def of(cls, granule: Granule, image: Decoded, region: Region | None) -> "FileSample":
        values = _at_points(image.values, image.grid, region).tobytes()
        place = _place(image.grid, region)
        return cls(granule.name, granule.start or date.min, image.guessed_unit, place, values)


def check_units(
    entries: Sequence[Entry],
    just_read: Mapping[str, Sequence[FileSample]],
    region: Region | None,
    shelf: Shelf,
) -> None:
    """The files that were just read, by their entries' stamps, among the stored images."""

    def stored(entry: Entry) -> Image:
        codes = without_fills(shelf.read(entry.file))
        return _at_points(decode(codes, DATED[entry.layer]), entry.grid, region)

    def samples(entry: Entry) -> Iterator[tuple[str, Sample]]:
        for file in just_read.get(entry.stamp, ()):
            values = np.frombuffer(file.values, np.float32).copy
            yield file.place, Sample(file.name, file.day, file.guessed_unit, values)
        if entry.stamp not in just_read and entry.start:
            read = partial(stored, entry)
            sample = Sample(entry.source, entry.start, entry.guessed_unit, read, new=False)
            yield _place(entry.grid, region), sample

    series = defaultdict(list)
    for entry in entries:
        for place, sample in samples(entry):
            series[entry.layer, place].append(sample)
    check_jumps(series.values())


def _place(grid: Grid, region: Region | None) -> str:
    """With no areas to put points in, only images on one grid can be compared."""
    return "" if region else digest(grid.crs, grid.shape, np.round(grid.bounds, 3).tolist())


def _at_points(values: Image, grid: Grid, region: Region | None) -> Image:
    if region is None:
        return thinned(values)
    columns, rows = np.floor(~grid.transform @ region.points_in(grid.crs))
    within = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
    found = np.full(len(rows), np.nan, np.float32)
    found[within] = values[rows[within].astype(int), columns[within].astype(int)]
    return found
