"""Bringing the cube up to date with its sources."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pandas as pd

from culicast.core.errors import InputError, some
from culicast.core.schema import Order
from culicast.sources.granule import Granule
from culicast.sources.imagery import SERVICES, Request
from culicast.wnv.cube.composites import composites, source_of
from culicast.wnv.cube.filling import fill
from culicast.wnv.cube.holes import holes
from culicast.wnv.cube.images import as_entries, as_table
from culicast.wnv.cube.means import area_means
from culicast.wnv.cube.observing import observe
from culicast.wnv.cube.outlasting import against, fuller, outlasting
from culicast.wnv.cube.region import Region
from culicast.wnv.cube.sampling import check_units
from culicast.wnv.cube.shelf import Shelf
from culicast.wnv.cube.statics import dry_heights, static_layers
from culicast.wnv.granules import list_folder

_CONNECTIONS = 4  # the most that Copernicus allows


def collect(order: Order) -> tuple[pd.DataFrame, list[str]]:
    """The cube's list, and warnings. New files are left in the staging folder."""
    region, shelf = None if order.areas is None else Region(order.areas), Shelf(order)
    listed = [] if order.earlier is None else as_entries(order.earlier)
    earlier = [entry for entry in listed if shelf.has(entry.file)]
    archive = earlier if order.same_source else []
    granules, warnings = _granules(order, region, bool(archive))
    ended, running = composites((g for g in granules if g.start is not None), date.today())
    if running and not order.services:
        waiting = some(dict.fromkeys(source_of(composite.granules) for composite in running), 3)
        warnings.append(f"{waiting}: the period has not ended, so it does not count yet")

    kept = {entry.key: entry for entry in outlasting(archive, granules, ended, region)}
    with ThreadPoolExecutor(_CONNECTIONS) as downloads:
        wanted = [composite for composite in ended if composite.key not in kept]
        stored = {entry.stamp: entry for entry in earlier}
        fresh, samples = observe(wanted, stored, region, shelf, downloads)
        kept |= {entry.key: entry for entry in fuller(archive, fresh)}
        images = [against(entry, region, shelf) for entry in kept.values() if entry.start]
        images = [*(entry for entry in fresh if entry.key not in kept), *images]
        check_units(images, samples, region, shelf)
        entries = fill(images, shelf)
        if not entries:
            raise InputError("The source of rasters has no image of a period that has ended")
        if region is None:
            warnings.append("With no areas, images are kept whole and static layers are not read")
        else:
            entries += static_layers(granules, earlier, [*kept.values()], region, shelf, downloads)
            entries += dry_heights(entries, shelf)
            entries.append(area_means(entries, earlier, region, shelf))

    if kept:
        warnings.append(
            f"Granules have gone from the source for {some((e.title for e in kept.values()), 3)}. "
            "The stored images stay; to drop them, `culicast remove rasters` and add it again"
        )
    made = {entry.key for entry in (*entries, *earlier)}
    if order.same_source and (lost := [e.title for e in listed if e.parts and e.key not in made]):
        raise InputError(
            f"The cube's file for {some(lost, 3)} is missing, and so are its granules. Restore it "
            "with `dvc checkout` or `dvc pull`; or `culicast remove rasters` and add it again"
        )
    return as_table(entries), [*warnings, *holes(entries)]


def _granules(
    order: Order, region: Region | None, may_be_empty: bool
) -> tuple[list[Granule], list[str]]:
    granules, warnings = list_folder(order.folder, may_be_empty) if order.folder else ([], [])
    if region is None:
        if order.services:
            raise InputError(f"Add areas first, and then rasters from {some(order.services)}")
        return granules, warnings
    downloads = order.staging / "downloads"
    request = Request(region.shape, order.since or date.min, date.today(), downloads)
    granules += [granule for name in order.services for granule in SERVICES[name](request)]
    near = [granule for granule in granules if region.reaches(granule.tile)]
    if len(near) < len(granules):
        names = some((granule.name for granule in granules if not region.reaches(granule.tile)), 2)
        told = f"{names}: the tile lies outside the areas, which are in {some(region.tiles)}"
        if not any(granule.start for granule in near):
            raise InputError(f"{told}. Check the granules, and the areas' CRS")
        warnings.append(told)
    return near, warnings
