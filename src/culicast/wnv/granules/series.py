"""A folder's dated rasters as series: one per pattern of names, layer and tile."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from pathlib import Path, PurePosixPath

import numpy as np

from culicast.core.errors import InputError
from culicast.core.rasters import Grid, Image
from culicast.sources.granule import LST_DAY, LST_NIGHT, NDVI, SOIL_MOISTURE, Granule
from culicast.wnv.cube.layers import DATED, MOST_IMPOSSIBLE
from culicast.wnv.granules.containers import read_field
from culicast.wnv.granules.damage import isolated
from culicast.wnv.granules.dates import without_dates
from culicast.wnv.granules.fields import Field
from culicast.wnv.granules.folder import nothing_in, survey
from culicast.wnv.granules.images import physical_values
from culicast.wnv.granules.jumps import Sample, check_jumps, thinned
from culicast.wnv.granules.names import GEOTIFF
from culicast.wnv.granules.products import FIELDS
from culicast.wnv.granules.units import USUAL_FILLS, as_tagged, check_fills, decode, settle

_UNITS = {LST_DAY: "degC", LST_NIGHT: "degC", NDVI: "NDVI", SOIL_MOISTURE: "%"}
_UNKNOWN = "an unknown unit"


@dataclass(frozen=True)
class Reading:
    field: Field  # with the values to fill in place of the stored ones
    apparent_unit: str
    guessed_unit: str
    sample: Image  # in physical values, if there is a guessed unit


@dataclass(frozen=True)
class Series:
    pattern: str
    layer: str  # empty if the names do not tell
    tile: str
    granules: list[Granule]  # by date
    dates: list[date]
    decoded: bool  # to physical values; otherwise the files keep their own units

    def read(self, position: int) -> Reading:
        granule = self.granules[position]
        how = granule.product, self.layer, bool(granule.version), self.decoded
        return isolated(granule.name, _read, granule.fetch(), *how)

    def output_name(self, position: int) -> str:
        granule = self.granules[position]
        name = PurePosixPath(granule.name)
        if name.suffix.lower() in GEOTIFF and len(granule.layers) < 2:
            return granule.name
        return "_".join(filter(None, (str(name.with_suffix("")), self.known_layer))) + ".tif"

    @property
    def known_layer(self) -> str:
        return self.layer if self.layer in FIELDS else ""


def list_series(folder: Path) -> tuple[list[Series], list[str]]:
    """Reads every image once, so that whatever is wrong shows before any work is done."""
    granules, notes = survey(folder)
    grouped = defaultdict(list)
    for granule in granules:
        if granule.start is None:
            notes.append(f"{granule.name}: it is a static layer")
            continue
        for layer in granule.layers or ("",):
            grouped[_pattern(granule), layer, granule.tile].append((granule, granule.start))
    if not grouped:
        raise nothing_in(folder, notes, "put each image's date in its name, as in 2020-01-31.tif")
    found = []
    for (pattern, layer, tile), members in sorted(grouped.items()):
        files, dates = map(list, zip(*members, strict=True))
        decoded = bool(files[0].product) and layer in FIELDS
        found.append(_checked(Series(pattern, layer, tile, files, dates, decoded)))
    check_jumps(samples for _, samples, _ in found)
    return [_in_one_unit(series, units) for series, _, units in found], sorted(notes)


def _read(path: Path, code: str, layer: str, published: bool, decoded: bool) -> Reading:
    field = read_field(path, FIELDS.get(layer, layer), code)
    if decoded:
        image = physical_values(field, path, code, layer, published)
        physical = values = image.values
        guessed, field = image.guessed_unit, replace(field, unit=_UNITS[layer])
        apparent = ""
    else:
        encoding = None
        with suppress(InputError):  # own units need not be ones that we know
            encoding = settle(field, layer, None) if layer else None
        own = as_tagged(field, USUAL_FILLS + (encoding.fills if encoding else ()))
        values = decode(field, own)
        check_fills(field, values, encoding or own)
        physical = decode(field, encoding) if encoding else np.full_like(values, np.nan)
        guessed = encoding.name if encoding and encoding.guessed else ""
        apparent = _apparent_unit(values, field, layer)
    if layer:
        impossible = DATED.get(layer, DATED[LST_DAY]).impossible(physical)
        if np.count_nonzero(impossible) > MOST_IMPOSSIBLE * np.count_nonzero(~np.isnan(physical)):
            raise InputError(
                f"values such as {values[impossible][0]:.5g} cannot be real; state its unit and "
                "its no-data value in the file, or remove it"
            )
        values[impossible] = physical[impossible] = np.nan
    return Reading(replace(field, stored=values, masked=None), apparent, guessed, thinned(physical))


def _pattern(granule: Granule) -> str:
    *folders, name = without_dates(granule.name.lower()).split("/")
    # Folders for years, months or single granules do not divide a series.
    kept = [folder for folder in folders if re.search("[a-z]", folder) and "*" not in folder]
    # Nor do versions and times of production.
    return "/".join([*kept, granule.product if granule.version else name.rpartition(".")[0]])


def _checked(series: Series) -> tuple[Series, list[Sample], dict[str, str]]:
    """With its images' samples, and the first file in each apparent unit."""
    for earlier, later in pairwise(series.granules):
        if earlier.start == later.start:
            raise InputError(
                f"{earlier.name} and {later.name} have the same date, {later.start}; keep one"
            )
    first: Grid | None = None
    units: dict[str, str] = {}
    samples = []
    for position, granule in enumerate(series.granules):
        reading = series.read(position)
        first = first or reading.field.grid
        if difference := _difference(first, reading.field.grid):
            raise InputError(
                f"{granule.name} and {series.granules[0].name} are on different grids, with "
                f"{difference}; warp them to one, or put them in separate folders"
            )
        if reading.apparent_unit:
            units.setdefault(reading.apparent_unit, granule.name)
        values = reading.sample.copy
        samples.append(Sample(granule.name, series.dates[position], reading.guessed_unit, values))
    return series, samples, units


def _in_one_unit(series: Series, units: dict[str, str]) -> Series:
    if len(units) > 1 and (series.layer != NDVI or _UNKNOWN in units):
        held = " but ".join(f"{name} holds {unit}" for unit, name in units.items())
        raise InputError(f"{held}; save all the images of a series in one unit")
    return replace(series, decoded=series.decoded or len(units) > 1)


def _difference(first: Grid, other: Grid) -> str:
    if first.shape != other.shape:
        return "{} x {} and {} x {} pixels".format(*other.shape, *first.shape)
    if first.crs != other.crs:
        return "different CRSs"
    if not np.allclose(first.bounds, other.bounds, rtol=0, atol=first.transform.a / 100):
        return "different corners"
    return ""


def _apparent_unit(values: Image, field: Field, layer: str) -> str:
    largest = np.fmax.reduce(np.abs(values), axis=None)
    if not largest > 0:
        return ""
    if layer:
        with suppress(InputError):
            plain = Field(values, field.grid, field.written_as, unit=field.unit)
            return settle(plain, layer, None).name
        return _UNKNOWN
    if field.stored.dtype.kind == "f":
        return "fractions of 1" if largest <= 1 else ""
    return "counts in the thousands" if largest > 1000 else ""
