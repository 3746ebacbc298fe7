"""Reading the photos that a table lists into shards. A photo is decoded once, ever."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from culicast.core.errors import InputError, some
from culicast.core.files import digest, file_hash
from culicast.core.schema import Order
from culicast.core.tables import UNREAD
from culicast.core.threads import side_by_side, streamed, with_progress
from culicast.facade import quality
from culicast.facade.grades import COMPONENT
from culicast.facade.inputs import FACADES, noted_over
from culicast.facade.paths import file_stamp, finder
from culicast.facade.photos import UnreadableError, check_file, reduce_photo
from culicast.facade.shards import PHOTOS_PER_SHARD, Facts, read_facts, write_shard

MAX_PHOTOS = 100_000  # the search for near-duplicates compares every pair
_FACT_TYPES = {
    **dict.fromkeys(("stamp", "original", "photo", "file", "look", "source", "problem"), "str"),
    **dict.fromkeys(("lon", "lat", "aspect", "sharpness", "brightness"), "float"),
    "taken": "datetime64[s]",
}
_SCALE = range(11)  # of a component of the index, unlike an id or a house number


def collect(order: Order) -> tuple[pd.DataFrame, list[str]]:
    assert order.listing is not None
    assert order.folder is not None
    listing, find = _with_components(order.listing), finder(order.folder)
    names = listing["image"].dropna().unique()
    if len(names) > MAX_PHOTOS:
        raise InputError(
            f"facades lists {len(names):,} photos, and the limit is {MAX_PHOTOS:,}; add a sample"
        )
    paths = {name: find(name) for name in names}
    hashes = {}
    if order.earlier is not None and order.same_source:
        hashes = dict(order.earlier[["stamp", "original"]].to_numpy())
    files = side_by_side(lambda each: _identify(*each, hashes), paths.items(), "Checking photos")

    known = dict(read_facts([order.staging, order.stored]))
    new = {
        file["original"]: path
        for path, file in zip(paths.values(), files, strict=True)
        if "original" in file and file["original"] not in known
    }
    known |= _reduce_into_shards(list(new.items()), order.staging)

    rows = [file | known.get(file.get("original", ""), {}) for file in files]
    facts = pd.DataFrame(rows, list(paths), list(_FACT_TYPES)).astype(_FACT_TYPES)
    table = noted_over(listing, facts.reindex(listing["image"]).set_axis(listing.index))
    table.attrs = listing.attrs
    kept = some(name.removeprefix(COMPONENT) for name in table if name.startswith(COMPONENT))
    told = f"Stored as other components of the index: {kept}. Leave any out with --ignore COLUMN"
    return table, [told] if kept else []


def _with_components(listing: pd.DataFrame) -> pd.DataFrame:
    """Of the unlisted columns, only short scales are kept. The rest may be names and addresses."""
    others = listing.columns.difference([column.name for column in FACADES.columns])
    numbers = listing[others].apply(pd.to_numeric, errors="coerce").astype(float)
    scales = [
        name
        for name in others
        if numbers[name].nunique() > 1
        and numbers[name].dropna().isin(_SCALE).all()
        and numbers[name].count() > listing[name].count() / 2
    ]
    table = listing.drop(columns=others).assign(**{COMPONENT + n: numbers[n] for n in scales})
    table.attrs = {UNREAD: [name for name in others if name not in scales]}
    return table


def _identify(name: str, path: Path, hashes: Mapping[str, str]) -> Facts:
    """The hash of its bytes, which are read only if the file has been touched."""
    try:
        check_file(path)
    except UnreadableError as error:
        return {"problem": str(error)}
    stamp = file_stamp(name, path)
    return {"stamp": stamp, "original": hashes.get(stamp) or file_hash(path)}


def _reduce_into_shards(new: Sequence[tuple[str, Path]], staging: Path) -> dict[str, Facts]:
    known: dict[str, Facts] = {}

    def readable(part: Sequence[tuple[str, Path]]) -> Iterator[tuple[Facts, bytes]]:
        for facts, jpeg in with_progress(streamed(_reduce, part), "Reducing photos", len(part)):
            known[facts["original"]] = facts
            if jpeg:
                yield facts, jpeg

    for start in range(0, len(new), PHOTOS_PER_SHARD):
        written = write_shard(staging, readable(new[start : start + PHOTOS_PER_SHARD]))
        known |= {facts["original"]: facts for facts in written}
    return known


def _reduce(file: tuple[str, Path]) -> tuple[Facts, bytes]:
    original, path = file
    try:
        reduced = reduce_photo(path)
    except UnreadableError as error:
        return {"original": original, "problem": str(error)}, b""
    facts = {
        "original": original,
        "photo": digest(reduced.jpeg),
        "aspect": reduced.aspect,
        "lon": reduced.lon,
        "lat": reduced.lat,
        "taken": reduced.taken and reduced.taken.isoformat(),
        "source": reduced.camera,
    }
    return facts | quality.measure(reduced.jpeg), reduced.jpeg
