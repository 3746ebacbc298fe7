"""Reduced photos in a few large zip files, which never change once they are written."""

import json
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from culicast.core.errors import InputError
from culicast.core.files import digest, staged
from culicast.core.schema import FOLDERS

PHOTOS_PER_SHARD = 500  # about 200 MB
_FACTS = "facts.json"

Facts = dict[str, Any]  # of one original file; `photo` names its reduced form


def write_shard(folder: Path, photos: Iterable[tuple[Facts, bytes]]) -> list[Facts]:
    """Returns their facts, each with its `file`."""
    listed: list[Facts] = []
    unnamed = folder / "unnamed"
    with staged(unnamed) as draft, zipfile.ZipFile(draft, "w") as shard:
        for facts, jpeg in photos:
            if not any(facts["photo"] == each["photo"] for each in listed):
                shard.writestr(zipfile.ZipInfo(f"{facts['photo']}.jpg"), jpeg)  # with no date
            listed.append(facts)
        shard.writestr(zipfile.ZipInfo(_FACTS), json.dumps(listed))
    name = f"{digest(listed)}.zip"
    unnamed.replace(folder / name)
    return [facts | {"file": name} for facts in listed]


def read_facts(folders: Sequence[Path]) -> Mapping[str, Facts]:
    """Of every photo in these folders' shards, by the hash of its original."""
    known = {}
    for path in (path for folder in folders for path in sorted(folder.glob("*.zip"))):
        with _opened(path) as shard:
            for facts in json.loads(shard.read(_FACTS)):
                known[facts["original"]] = facts | {"file": path.name}
    return known


def read_photos(rows: pd.DataFrame, listed: pd.DataFrame) -> list[bytes]:
    """The reduced JPEG of each `photo` in `rows`, from the shards that `listed` names."""
    wanted = listed.loc[listed["photo"].isin(rows["photo"]), ["photo", "file"]]
    jpegs: dict[str, bytes] = {}
    for file, photos in wanted.drop_duplicates("photo").groupby("file")["photo"]:
        paths = [Path(folder, str(file)) for folder in listed.attrs[FOLDERS]]
        with _opened(next(filter(Path.exists, paths), paths[0])) as shard:
            jpegs |= {photo: shard.read(f"{photo}.jpg") for photo in photos}
    return [jpegs[photo] for photo in rows["photo"]]


def _opened(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (FileNotFoundError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is missing or damaged. Restore it with `dvc checkout` or `dvc pull`, or "
            "delete it and add facades again"
        ) from error
