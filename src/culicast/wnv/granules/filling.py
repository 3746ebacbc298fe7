"""Filling the gaps in a folder of dated rasters, an image at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from culicast.core.errors import InputError
from culicast.core.outputs import Outputs
from culicast.core.rasters import Image
from culicast.sources.granule import NDVI, SOIL_MOISTURE
from culicast.wnv.cube.images import new_geotiff
from culicast.wnv.cube.layers import DATED
from culicast.wnv.gapfill import earlier_images, fill_image
from culicast.wnv.granules.fields import Field, north_up
from culicast.wnv.granules.gdal import FILLED_BAND
from culicast.wnv.granules.series import Series, list_series

_POSSIBLE = {name: (DATED[name].low, DATED[name].high) for name in (NDVI, SOIL_MOISTURE)}


@dataclass(frozen=True)
class FilledImage:
    file: str  # relative to the folder of results
    series: str
    layer: str | None
    date: date
    observed: int  # pixels
    filled: int
    empty: int
    copies: list[Path]  # of what was in its place, if that was edited or not from this command


def fill_folder(source: Path, out: Path, tell: Callable[[str], None]) -> Iterator[FilledImage]:
    """Check everything, and then yield each image as it is written."""
    if out.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{out} is {source} or lies inside it; write to a folder outside it")
    all_series, notes = list_series(source)
    _check_outputs(all_series, source, out)
    for note in notes:
        tell(f"Passed over {note}")
    outputs = Outputs("wnv gapfill")
    for series in all_series:
        label = " ".join(filter(None, (series.pattern, series.known_layer, series.tile)))
        tell(f"Filling {label}: {len(series.dates)} from {series.dates[0]} to {series.dates[-1]}")
        held: dict[int, Image] = {}
        for position, day in enumerate(series.dates):
            field = series.read(position).field
            image = field.stored
            earlier = earlier_images(series.dates, day)
            # Only the images in use stay in memory; the others are read again when needed.
            history = np.empty((len(earlier), *image.shape), np.float32)
            for row, index in enumerate(earlier):
                history[row] = held[index] if index in held else series.read(index).field.stored
            held = {**dict(zip(earlier, history, strict=True)), position: image}
            values = fill_image(image, history, [series.dates[index] for index in earlier], day)
            made = np.isnan(image) & ~np.isnan(values)
            if series.decoded and series.layer in _POSSIBLE:
                values[made] = values[made].clip(*_POSSIBLE[series.layer])
            name = series.output_name(position)
            _write(outputs, out / name, values, made.astype(np.float32), field, series.known_layer)
            copies = [outputs.copies[out / name]] if out / name in outputs.copies else []
            if copies:
                tell(outputs.notes[-1])
            filled, empty = int(made.sum()), int(np.isnan(values).sum())
            observed = image.size - filled - empty
            layer = series.known_layer or None
            yield FilledImage(name, label, layer, day, observed, filled, empty, copies)


def _check_outputs(all_series: list[Series], source: Path, out: Path) -> None:
    inputs = {granule.fetch().resolve() for series in all_series for granule in series.granules}
    taken: dict[str, str] = {}
    for series in all_series:
        for position, granule in enumerate(series.granules):
            name = series.output_name(position)
            path = (out / name).resolve()
            if path in inputs or path.is_relative_to(source.resolve()):
                raise InputError(f"{out / name} would be written over the input; use a new folder")
            if path.is_dir() or any(folder.is_file() for folder in path.parents):
                raise InputError(
                    f"A file or folder is in the way of {out / name}; use a new folder"
                )
            if name in taken:
                raise InputError(f"{taken[name]} and {granule.name} would both be {name}; keep one")
            taken[name] = granule.name


def _write(
    outputs: Outputs, path: Path, values: Image, made: Image, like: Field, layer: str
) -> None:
    crs, transform = like.written_as
    height, width = values.shape
    try:
        with (
            outputs.staged(path) as draft,
            new_geotiff(
                draft,
                width=width,
                height=height,
                count=2,
                crs=crs,
                transform=transform,
                dtype="float32",
                nodata=np.nan,
                compress="deflate",
                zlevel=1,
                interleave="band",
            ) as file,
        ):
            file.write(north_up(values, transform), 1)
            file.write(north_up(made, transform), 2)
            file.descriptions = (layer, FILLED_BAND)
            file.units = (like.unit, "")
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error}); use another folder") from error
