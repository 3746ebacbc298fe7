"""From granules to images of what was observed, reading only those that are new."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter

from culicast.core.files import digest, write_text
from culicast.core.rasters import Raster
from culicast.core.threads import side_by_side, usable_threads
from culicast.sources.granule import Granule
from culicast.wnv.cube.composites import Composite, part_names, source_of
from culicast.wnv.cube.images import Entry
from culicast.wnv.cube.mosaic import mosaic
from culicast.wnv.cube.region import Region
from culicast.wnv.cube.sampling import FileSample
from culicast.wnv.cube.shelf import Shelf
from culicast.wnv.granules import read_image

_Observed = tuple[Entry, list[FileSample]]
_RECEIPT = TypeAdapter(_Observed, config=ConfigDict(ser_json_bytes="hex", val_json_bytes="hex"))


def stamp(layer: str, granules: Sequence[Granule], place: str) -> str:
    return digest(layer, [(granule.name, granule.stamp) for granule in granules], place)


@contextmanager
def fetched(granules: Sequence[Granule], downloads: Executor) -> Iterator[list[Path]]:
    """Copies are deleted once read, good or bad. If one cannot be had, the rest wait for it."""
    paths = list(downloads.map(lambda granule: granule.fetch(), granules))
    try:
        yield paths
    finally:
        for granule, path in zip(granules, paths, strict=True):
            if granule.downloaded:
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def observe(
    wanted: Sequence[Composite],
    earlier: Mapping[str, Entry],
    region: Region | None,
    shelf: Shelf,
    downloads: Executor,
) -> tuple[list[Entry], dict[str, list[FileSample]]]:
    """An entry for each composite, and samples of the files read. Both mappings are by stamp."""
    place = region.digest if region else ""
    entries, new = [], []
    # Day and night temperature come in the same files, which are fetched once.
    jobs: dict[tuple[Granule, ...], dict[str, Composite]] = defaultdict(dict)
    for composite in wanted:
        name = stamp(composite.layer.name, composite.granules, place)
        if name in earlier:
            entries.append(earlier[name])
        elif (receipt := _receipt(shelf, name)).exists():  # from a reading that was cut short
            new.append(_RECEIPT.validate_json(receipt.read_bytes()))
        else:
            jobs[composite.granules][name] = composite

    def read(granules: tuple[Granule, ...]) -> list[_Observed]:
        with fetched(granules, downloads) as paths:
            return [_observe(*job, paths, region, shelf) for job in jobs[granules].items()]

    # A thread that waits for a download needs no core.
    threads = usable_threads() + any(granules[0].downloaded for granules in jobs)
    for each in side_by_side(read, jobs, "Reading granules", threads):
        new += each
    return entries + [entry for entry, _ in new], {entry.stamp: files for entry, files in new}


def _receipt(shelf: Shelf, name: str) -> Path:
    return shelf.staging / "observed" / f"{name}.receipt"


def _observe(
    name: str, composite: Composite, paths: Sequence[Path], region: Region | None, shelf: Shelf
) -> _Observed:
    layer, sensor, product, start = composite.key
    samples = []

    def pieces() -> Iterator[tuple[Granule, Raster]]:
        for granule, path in zip(composite.granules, paths, strict=True):
            piece = read_image(granule, path, layer)
            samples.append(FileSample.of(granule, piece, region))
            yield granule, piece

    image = mosaic(pieces(), composite.layer, region)
    units = {sample.guessed_unit for sample in samples}
    entry = Entry(
        layer=layer,
        file=f"observed/{name}.tif",
        source=source_of(composite.granules),
        stamp=name,
        sensor=sensor,
        product=product,
        start=start,
        end=composite.end,
        reported=composite.reported,
        parts=part_names(composite.granules),
        region=region.digest if region else "",
        observed=digest(image.codes.tobytes(), vars(image.grid)),
        covered=image.covered,
        missing=image.missing,
        out_of_range=image.out_of_range,
        guessed_unit=units.pop() if len(units) == 1 else "",
    ).on(image.grid)
    shelf.write(replace(entry, crs=""), image.codes)  # GDAL is slow to write one; nothing reads it
    write_text(_receipt(shelf, name), _RECEIPT.dump_json((entry, samples)).decode())
    return entry, samples
