"""Grading a folder of any size into a CSV, in a way that can be stopped and taken up again."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from culicast.core.errors import InputError
from culicast.core.export import write_sheet_parts
from culicast.core.outputs import check_not_input
from culicast.core.schema import Column, Schema, Spelling, required
from culicast.core.tables import read_table
from culicast.core.threads import with_progress
from culicast.facade.grades import CHANCES
from culicast.facade.inputs import CIRCUMSTANCES, noted_over
from culicast.facade.paths import MANIFEST, file_stamp, files_in, finder, is_photo, loosely

_NOTED = map(Column, ("licence", "credit", "area"))
_MANIFEST = Schema(MANIFEST, (required("image"), *CIRCUMSTANCES, *_NOTED))
_FIRST = ("image", "grade", *CHANCES, "lon", "lat", "problem")
_COLUMNS = (*_FIRST, "taken", "source", "building", "licence", "credit", "novelty", "area")
MAX_FILES = 5_000_000
_SCORED_AT_ONCE, _WRITTEN_AT_ONCE = 64, 5_000

Scorer = Callable[[pd.DataFrame], pd.DataFrame]


def check_paths(photos: Path, out: Path) -> None:
    if not photos.exists():
        raise InputError(f"{photos} does not exist")
    if photos.is_dir() and not any(map(is_photo, files_in(photos))):
        raise InputError(f"{photos} holds no photos: JPEG, HEIC, PNG, WebP, TIFF or the like")
    if out.is_dir():
        raise InputError(f"{out} is a folder; name a file")
    folder, names = (photos, files_in(photos)) if photos.is_dir() else (photos.parent, ())
    inputs = (folder / name for name in names if is_photo(name))
    check_not_input(out, chain([photos, finder(folder)(MANIFEST)], inputs))
    if out.name.lower() == MANIFEST and out.parent.resolve() == folder.resolve():
        raise InputError(f"{out} would be read as an input next time; give another --out")


def score_folder(
    photos: Path, out: Path, scorer: Scorer, version: str, memory: Path, spelling: Spelling
) -> dict[str, Any]:
    """The file `memory` keeps each `version`'s answers, so no photo is graded twice."""
    folder = (photos if photos.is_dir() else photos.parent).resolve()
    names, others = _list_photos(photos) if photos.is_dir() else ([photos.name], 0)
    manifest = _read_manifest(folder, spelling)
    listed = photos.is_dir() and len(manifest)
    unmatched = sorted(set(manifest.index).difference(map(loosely, names))) if listed else []
    counts: Counter[str] = Counter()
    memory.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(memory, timeout=60)) as kept:
        kept.execute("CREATE TABLE IF NOT EXISTS answers (stamp PRIMARY KEY, answer)")
        rows = (
            row
            for batch in _batches(iter(names), _SCORED_AT_ONCE)
            for row in _answered(batch, folder, scorer, version, kept, counts)
        )
        shown = iter(with_progress(rows, "Grading photos", len(names)))
        write_sheet_parts(out, (_table(b, manifest) for b in _batches(shown, _WRITTEN_AT_ONCE)))
    return {
        "photos": len(names),
        "graded": counts.pop("", 0),
        "reused": counts.pop("reused", 0),
        "problems": dict(counts),
        "other_files": others,
        "unmatched": unmatched,
    }


def _list_photos(folder: Path) -> tuple[list[str], int]:
    """And the number of other files, which are skipped."""
    files = list(islice(files_in(folder), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise InputError(f"{folder} holds over the limit of {MAX_FILES:,} files; score its parts")
    names = list(filter(is_photo, files))
    return names, len(files) - len(names) - (MANIFEST in map(str.lower, files))


def _batches(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    return iter(lambda: list(islice(items, size)), [])


def _answered(
    names: list[str],
    folder: Path,
    scorer: Scorer,
    version: str,
    kept: sqlite3.Connection,
    counts: Counter[str],
) -> Iterator[dict[str, Any]]:
    stamps = {name: file_stamp(f"{version} {folder / name}", folder / name) for name in names}
    answers = {
        name: json.loads(answer)
        for name, stamp in stamps.items()
        for (answer,) in kept.execute("SELECT answer FROM answers WHERE stamp = ?", [stamp])
    }
    counts["reused"] += len(answers)
    if new := [name for name in names if name not in answers]:
        paths = pd.Series([str(folder / name) for name in new], dtype=object)
        answers |= dict(zip(new, scorer(paths.to_frame("image")).to_dict("records"), strict=True))
        # A file that could not be read may be readable next time.
        read = [(stamps[n], json.dumps(answers[n])) for n in new if pd.notna(answers[n]["novelty"])]
        with kept:
            kept.executemany("REPLACE INTO answers VALUES (?, ?)", read)
    for name in names:
        counts["" if pd.isna(answers[name]["problem"]) else answers[name]["problem"]] += 1
        yield answers[name] | {"image": name.encode(errors="backslashreplace").decode()}


def _read_manifest(folder: Path, spelling: Spelling) -> pd.DataFrame:
    """What `facade fetch`, or the user, has noted of the photos."""
    if not (path := finder(folder)(MANIFEST)).is_file():
        return pd.DataFrame()
    table = read_table(path, _MANIFEST, spelling).dropna(subset="image")
    if "taken" in table:
        table["taken"] = table["taken"].dt.strftime("%Y-%m-%d")
    names = table.pop("image").map(loosely).astype("str")
    return table.groupby(names.str.removeprefix(f"{loosely(str(folder))}/")).first()


def _table(rows: list[dict[str, Any]], manifest: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame(rows).reindex(columns=_COLUMNS)
    noted = manifest.reindex(table["image"].map(loosely)).set_axis(table.index)
    table = noted_over(noted, table).astype({"grade": "Int64"})
    table["model_grade"] = table["grade"]  # shows which grades people have corrected since
    return table.round(dict.fromkeys(CHANCES, 6) | {"novelty": 2})
