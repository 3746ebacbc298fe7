"""The stored cube, as the models see it: one image for each variable and period."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from statistics import multimode

import numpy as np
import pandas as pd

from culicast.core.errors import NotReadyError
from culicast.core.language import Message
from culicast.core.rasters import Raster
from culicast.core.schema import FOLDERS
from culicast.sources.granule import SOIL_MOISTURE
from culicast.wnv.cube.images import Entry, Picture, as_entries, decode, opened, read_codes
from culicast.wnv.cube.layers import AREA_MEANS, DATED, DRY_HEIGHTS, STATIC
from culicast.wnv.cube.sensors import with_offsets

_SHORT_BY = 0.001  # of the region, against the product's usual image
_BLANK = 0.99


def whole_images(entries: Sequence[Entry]) -> list[Entry]:
    """The dated images that lack no granule. One that saw nothing must not pass for news."""
    dated = [entry for entry in entries if entry.layer in DATED and entry.missing < _BLANK]
    shares: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for entry in dated:
        shares[entry.key[:3]].append(entry.covered)
    usual = {series: max(multimode(each)) for series, each in shares.items()}
    return [entry for entry in dated if entry.covered >= usual[entry.key[:3]] - _SHORT_BY]


def dry_files(entries: Sequence[Entry]) -> dict[str, str]:
    """The dry heights that go with each file of soil moisture."""
    masks = {entry.grid: entry.file for entry in entries if entry.layer == DRY_HEIGHTS.name}
    moist = (entry for entry in entries if entry.layer == SOIL_MOISTURE)
    return {entry.file: masks[entry.grid] for entry in moist if entry.grid in masks}


def published_by(images: pd.DataFrame, day: date | None) -> pd.DataFrame:
    return images if day is None else images[~(images["reported"] > pd.Timestamp(day))]


class Cube:
    def __init__(self, images: pd.DataFrame) -> None:
        self._folders = [Path(folder) for folder in images.attrs[FOLDERS]]
        self.entries = as_entries(images)

    def path(self, file: str) -> Path:
        paths = [folder / file for folder in self._folders]
        return next((path for path in paths if path.exists()), paths[0])

    def static(self, name: str) -> Raster | None:
        for entry in self.entries:
            if entry.layer == name:
                with opened(self.path(entry.file)) as image:
                    return Raster(decode(read_codes(image), STATIC[name]), entry.grid)
        return None

    @cached_property
    def means(self) -> pd.DataFrame:
        """By file and area."""
        files = [entry.file for entry in self.entries if entry.layer == AREA_MEANS]
        return pd.read_parquet(self.path(files[0])) if files else pd.DataFrame()

    @cached_property
    def _pictures(self) -> dict[str, list[Picture]]:
        """By layer, oldest first. Of one sensor's products for a period, the finest."""
        dry, levels, best = dry_files(self.entries), self.means.mean(axis=1).to_dict(), {}
        for e in sorted(whole_images(self.entries), key=lambda e: (e.width, -len(e.parts))):
            if e.start and e.end and e.reported:
                mask = self.path(dry[e.file]) if e.file in dry else None
                best[e.start, e.sensor, e.layer] = Picture(
                    *(e.layer, e.sensor, e.start, e.end, e.reported, self.path(e.file), e.grid),
                    dry_heights=mask,
                    mean=levels.get(e.file, np.nan),
                )
        return {name: [best[key] for key in sorted(best) if key[2] == name] for name in DATED}

    def sensors(self, layers: Sequence[str], preferred: str = "") -> dict[str, str]:
        """For each layer: the preferred sensor if it has it, or else the first that it had."""
        chosen = {}
        for name in layers:
            if found := [picture.sensor for picture in self._pictures[name]]:
                chosen[name] = preferred if preferred in found else found[0]
        return chosen

    def series(self, layer: str, sensor: str) -> list[Picture]:
        """Every sensor's images, each with its offset to this one."""
        return with_offsets(self._pictures[layer], sensor)

    def by_area(self, layer: str, sensor: str) -> pd.DataFrame:
        """Means by `area`, `date` and `reported`, in a column named for the layer."""
        usable = (p for p in self.series(layer, sensor) if not np.isnan(p.offset))
        ranked = sorted(usable, key=lambda picture: picture.sensor == sensor)
        chosen = list({picture.start: picture for picture in ranked}.values())
        means = self.means.reindex([picture.path.name for picture in chosen])
        days = {
            # A year's last NDVI runs into January, but belongs to its last step.
            "date": [DATED[layer].end(DATED[layer].period(picture.start)) for picture in chosen],
            "reported": [picture.reported for picture in chosen],
        }
        means.index = pd.MultiIndex.from_frame(pd.DataFrame(days, dtype="datetime64[s]"))
        means = means.astype(float).add([picture.offset for picture in chosen], axis=0)
        return means.rename_axis(columns="area").stack().rename(layer).reset_index()

    def require(self, layers: Sequence[str]) -> None:
        if lacking := [name for name in layers if not self._pictures[name]]:
            raise NotReadyError(
                Message(
                    "The rasters have no {layers} by that date. Add it, or leave it out of "
                    "wnv-map.layers",
                    layers=lacking,
                )
            )
