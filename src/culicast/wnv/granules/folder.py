"""The granules in a folder, told from their names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import combinations, pairwise
from pathlib import Path
from statistics import mode

from culicast.core.errors import InputError, some
from culicast.sources.granule import NDVI, PRODUCTS, SENSORS, Granule, last_day, named
from culicast.wnv.granules import names
from culicast.wnv.granules.containers import field_names, twin_of
from culicast.wnv.granules.damage import isolated, naming
from culicast.wnv.granules.dates import date_in
from culicast.wnv.granules.fields import matching
from culicast.wnv.granules.names import GEOTIFF, LST, NETCDF
from culicast.wnv.granules.products import FIELDS, product_of

_PUBLISHED = (".hdf", ".h5", ".he5", ".hdf5", ".hdf4", ".zip")  # read only under their own names
_UNREAD = tuple(".vrt .img .jp2 .asc .bil .grd .grib .grb .grib2 .hgt .rst .tar .gz .7z".split())
_EXAMPLE = "lst_day_2020-01-31.tif, lst_night_..., ndvi_... or ssm_..."


class PassedOver(Exception):
    """Why a file that looks like a raster is not used."""


def list_folder(folder: Path, may_be_empty: bool = False) -> tuple[list[Granule], list[str]]:
    """Every granule in and below a folder, and notes on the rasters that were passed over."""
    found, notes = survey(folder)
    granules = []
    for granule in found:
        code = names.product_in([granule.name.lower()])
        if code and code[3:] not in PRODUCTS and granule.start:
            notes.append(f"{granule.name}: {code} is not among the products that are read")
        elif granule.layers == (LST,):
            raise InputError(
                f"{granule.name}: is it the temperature by day or by night? "
                f"Name it lst_day_{granule.start}.tif or lst_night_{granule.start}.tif"
            )
        elif granule.layers:
            granules.append(granule)
        else:
            notes.append(f"{granule.name}: its name gives no layer in use, as {_EXAMPLE} do")
    if not granules and not may_be_empty:
        raise nothing_in(folder, notes, f"keep NASA's and Copernicus's names, or use {_EXAMPLE}")
    _check_one_sensor(granules)
    return _with_last_days(granules), sorted(notes)


def _check_one_sensor(granules: list[Granule]) -> None:
    """Files with no product code make one series, in which a sensor's shift would be weather."""
    kinds = {
        (granule.layers, sensors): granule.name
        for granule in granules
        if granule.start
        and not granule.product
        and (sensors := names.sensors_in(names.words_of(granule.name)))
    }
    for one, other in combinations(kinds, 2):
        if one[0] == other[0] and not one[1] & other[1]:
            raise InputError(
                f"{kinds[one]} and {kinds[other]} are from different sensors; put each one's "
                "product code in its name or its folder's, as in MOD11A2 or VJ121A2"
            )


def nothing_in(folder: Path, notes: list[str], remedy: str) -> InputError:
    passed = f". Passed over: {some(sorted(notes), 3)}" if notes else ""
    return InputError(f"{folder} holds no granule or dated raster; {remedy}{passed}")


def survey(folder: Path) -> tuple[list[Granule], list[str]]:
    """Also dated rasters with no layer, or with `LST`. Plain files have no last day yet."""
    if not folder.exists():
        raise InputError(f"{folder} does not exist; give a folder of rasters")
    folder = Path(os.path.abspath(folder))  # noqa: PTH100  (a link's own name may give the layer)
    root = folder if folder.is_dir() else folder.parent
    granules, notes = [], []
    for path in _files(folder, set()) if folder.is_dir() else [folder]:
        name = path.as_posix().removeprefix(root.as_posix()).lstrip("/")
        try:
            if granule := _granule(path, name, root.name):
                granules.append(granule)
        except PassedOver as why:
            notes.append(f"{name}: {why}")
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    return sorted(granules, key=lambda granule: (granule.start or date.min, granule.name)), notes


def _files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # links can form a loop
        return
    seen.add(folder.resolve())
    with naming(str(folder)), os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith((".", "~", "__MACOSX")):
            continue
        if entry.is_dir():
            yield from _files(folder / entry.name, seen)
        elif entry.name.lower().endswith(GEOTIFF + NETCDF + _PUBLISHED + _UNREAD):
            yield folder / entry.name


def _granule(path: Path, name: str, root: str) -> Granule | None:
    """None for a quality file, which is read with its image."""
    suffix = path.suffix.lower()
    *folders, _ = [root, *name.split("/")]
    words = [names.words_of(text) for text in (path.stem, *reversed(folders))]
    if suffix not in GEOTIFF + NETCDF + _PUBLISHED:
        raise PassedOver(f"{suffix or 'such'} files are not read; unpack it or export a GeoTIFF")
    if not path.is_file():
        raise PassedOver("it is a broken link, or no ordinary file")
    if names.is_quality(words[0]):
        if names.product_in(words) and re.search("qc|quality|reliability", words[0]):
            return None
        raise PassedOver("it holds quality flags, which apply only under a product's own names")
    plain = Granule(name, (), lambda: path, _stamp(path))
    if names.is_other_field(words):
        if suffix in _PUBLISHED or not (start := date_in(path.name.lower())):
            raise PassedOver("it holds a field that is not used")
        return replace(plain, start=start)
    try:
        published = named(path.name, plain.fetch) or named(folders[-1], plain.fetch)
    except ValueError as error:
        raise InputError("its date is no day of the calendar; restore its name") from error
    if published and suffix in _PUBLISHED:
        return replace(published, name=name, stamp=plain.stamp)
    if suffix in _PUBLISHED:
        code = names.product_in(words[:1])
        if code and code[3:] not in PRODUCTS:
            raise PassedOver(f"{code} is not among the products that are read")
        raise PassedOver(f"{suffix} files are read only under NASA's and Copernicus's own names")
    if not published and not names.layer_in(words[:1]) and (static := names.static_in(words[:1])):
        return replace(plain, product=static[0], layers=static[1])
    granule = published or _dated(plain, words, f"{root}/{name}".lower())
    if granule.start is None:
        return granule
    layers = granule.layers if len(granule.layers) == 1 else _layers(path, words)
    stamps = [plain.stamp, *map(_stamp, _twins(path, granule.product, layers))]
    return replace(granule, name=name, layers=layers, stamp=" ".join(stamps))


def _dated(plain: Granule, words: list[str], whole_name: str) -> Granule:
    start = date_in(whole_name.rpartition("/")[2])
    if not start and not names.layer_in(words[:1]) and (static := names.static_in(words)):
        return replace(plain, product=static[0], layers=static[1])
    start = start or date_in(whole_name.partition("/")[2]) or date_in(whole_name)
    if not start:
        raise PassedOver("its name gives no date, such as 2020-01-31, and no static layer")
    granule = replace(plain, start=start, tile=names.tile_in(words))
    code = names.product_in(words)
    layers, days = PRODUCTS.get(code[3:], ((), 0))
    if names.layer_in(words) not in (*layers, LST) or not layers:
        return granule
    return replace(granule, product=code, sensor=SENSORS[code[:3]], end=last_day(start, days))


def _layers(path: Path, words: list[str]) -> tuple[str, ...]:
    layer = names.layer_in(words)
    if layer in (None, LST):
        # A file that does not open stays without a layer, and is reported as that.
        with suppress(InputError):
            inside = isolated(path.name, field_names, path)
            if held := [name for name, pattern in FIELDS.items() if matching(inside, pattern)]:
                return tuple(held)
    return (layer,) if layer else ()


def _twins(path: Path, code: str, layers: tuple[str, ...]) -> list[Path]:
    product = product_of(code, layers[0]) if layers else None
    qualities = product.quality if product else ()
    return [twin for quality in qualities if (twin := twin_of(path, quality))]


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}"


def _with_last_days(granules: list[Granule]) -> list[Granule]:
    starts = defaultdict(set)
    for granule in granules:
        if granule.start and not granule.end:
            starts[granule.layers].add(granule.start)
    days = {layers: _days_covered(layers, sorted(dates)) for layers, dates in starts.items()}
    return [
        replace(granule, end=last_day(granule.start, days[granule.layers]))
        if granule.start and not granule.end
        else granule
        for granule in granules
    ]


def _days_covered(layers: tuple[str, ...], starts: list[date]) -> int:
    usual = 16 if NDVI in layers else 8
    # Composites start afresh at New Year, so a short step there is no evidence.
    steps = [
        (later - earlier).days
        for earlier, later in pairwise(starts)
        if (later.month, later.day) != (1, 1) or (later - earlier).days == 1
    ]
    return min(usual, mode(sorted(steps))) if steps else usual
