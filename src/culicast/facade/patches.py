"""Running a network over stored photos, on Ray, and keeping what it made of them."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from culicast.core.files import digest, staged
from culicast.core.model import Spread
from culicast.facade import photos
from culicast.facade.scorer import Patches, open_network
from culicast.facade.shards import read_photos

_PHOTOS_IN_JOB, _JOBS_AT_ONCE = 32, 16


def _look(network: bytes, side: int, jpegs: Sequence[bytes]) -> list[Patches]:
    run = open_network(network)
    return [run(photos.pixels(jpeg, side)) for jpeg in jpegs]


def seen_by(
    network: bytes, side: int, rows: pd.DataFrame, shards: pd.DataFrame, spread: Spread
) -> Iterator[Patches]:
    """For each row in turn. Only a few jobs' photos and patches are in memory at once."""
    at_once = _PHOTOS_IN_JOB * _JOBS_AT_ONCE
    for start in range(0, len(rows), at_once):
        jpegs = read_photos(rows.iloc[start : start + at_once], shards)
        starts = range(0, len(jpegs), _PHOTOS_IN_JOB)
        jobs = [(network, side, jpegs[first : first + _PHOTOS_IN_JOB]) for first in starts]
        for done in spread(_look, jobs):
            yield from done


def cached(
    network: bytes, side: int, rows: pd.DataFrame, shards: pd.DataFrame, spread: Spread, cache: Path
) -> Callable[[str], Patches]:
    """Gives a `photo`'s patches. Only new photos are run, and only this network's are kept."""
    folder = cache / digest(network, Path(photos.__file__).read_bytes())
    for other in set(cache.glob("*")) - {folder}:
        shutil.rmtree(other)
    new = rows[~rows["photo"].isin([path.stem for path in folder.glob("*.npy")])]
    new = new[["photo"]].merge(shards).sort_values("file", kind="stable")  # a shard at a time
    for photo, patches in zip(
        new["photo"], seen_by(network, side, new, shards, spread), strict=True
    ):
        with staged(folder / f"{photo}.npy") as draft, draft.open("wb") as file:
            np.save(file, patches)
    return lambda photo: np.load(folder / f"{photo}.npy")
