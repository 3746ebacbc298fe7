"""Grading a folder of any size into a CSV, in a way that can be stopped and taken up again."""

import csv
import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from culicast.core.errors import InputError
from culicast.core.export import write_csv_parts
from culicast.core.schema import Column, Schema, required
from culicast.core.tables import read_table
from culicast.core.threads import with_progress
from culicast.facade.grades import CHANCES
from culicast.facade.inputs import CIRCUMSTANCES
from culicast.facade.paths import file_stamp, loosely, photos_in

MANIFEST = "photos.csv"
_MANIFEST = Schema(
    MANIFEST, (required("image"), *CIRCUMSTANCES, Column("licence"), Column("credit"))
)
_FIRST = ("image", "grade", *CHANCES, "lon", "lat", "problem")
_COLUMNS = (*_FIRST, "taken", "source", "building", "licence", "credit", "novelty")
_SCORED_AT_ONCE, _WRITTEN_AT_ONCE = 64, 5_000

Scorer = Callable[[pd.DataFrame], pd.DataFrame]


def score_folder(photos: Path, out: Path, scorer: Scorer, memory: Path) -> dict[str, Any]:
    """`memory` keeps this scorer's answers for this folder, so no photo is graded twice."""
    folder = photos if photos.is_dir() else photos.parent

    def names() -> Iterator[str]:
        return photos_in(folder) if photos.is_dir() else iter([photos.name])

    total, manifest = sum(1 for _ in names()), _read_manifest(folder)
    counts: Counter[str] = Counter()
    memory.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(memory, timeout=60)) as answers:
        answers.execute("CREATE TABLE IF NOT EXISTS answers (stamp PRIMARY KEY, answer)")
        rows = (
            row
            for batch in _batches(names(), _SCORED_AT_ONCE)
            for row in _answered(batch, folder, scorer, answers, counts)
        )
        shown = iter(with_progress(rows, "Grading photos", total))
        write_csv_parts(out, (_table(b, manifest) for b in _batches(shown, _WRITTEN_AT_ONCE)))
    reused, graded = counts.pop("reused", 0), counts.pop("", 0)
    return {"photos": total, "graded": graded, "reused": reused, "problems": dict(counts)}


def check_paths(photos: Path, out: Path) -> None:
    if not photos.exists():
        raise InputError(f"{photos} does not exist")
    if photos.is_dir() and next(photos_in(photos), None) is None:
        raise InputError(f"{photos} holds no photos: JPEG, HEIC, PNG, WebP, TIFF or the like")
    if out.is_dir() or (out.is_file() and out.stat().st_size and not _holds_scores(out)):
        raise InputError(f"{out} is there already, and is not a table of scores; name a new file")


def _holds_scores(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = next(csv.reader([file.readline(10_000)]))
    return tuple(header) == _COLUMNS


def _batches(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    return iter(lambda: list(islice(items, size)), [])


def _answered(
    names: list[str], folder: Path, scorer: Scorer, kept: sqlite3.Connection, counts: Counter[str]
) -> Iterator[dict[str, Any]]:
    stamps = {name: file_stamp(name, folder / name) for name in names}
    answers = {
        name: json.loads(answer)
        for name, stamp in stamps.items()
        for (answer,) in kept.execute("SELECT answer FROM answers WHERE stamp = ?", [stamp])
    }
    counts["reused"] += len(answers)
    if new := [name for name in names if name not in answers]:
        paths = pd.Series([str(folder.absolute() / name) for name in new], dtype=object)
        answers |= dict(zip(new, scorer(paths.to_frame("image")).to_dict("records"), strict=True))
        # A file that could not be read may be readable next time.
        read = [(stamps[n], json.dumps(answers[n])) for n in new if pd.notna(answers[n]["novelty"])]
        with kept:
            kept.executemany("REPLACE INTO answers VALUES (?, ?)", read)
    for name in names:
        counts["" if pd.isna(answers[name]["problem"]) else answers[name]["problem"]] += 1
        yield answers[name] | {"image": name.encode(errors="backslashreplace").decode()}


def _read_manifest(folder: Path) -> pd.DataFrame:
    """What `facade fetch`, or the user, has noted of the photos."""
    if not (folder / MANIFEST).is_file():
        return pd.DataFrame()
    table = read_table(folder / MANIFEST, _MANIFEST).dropna(subset="image")
    if "taken" in table:
        table["taken"] = table["taken"].dt.strftime("%Y-%m-%d")
    return table.groupby(table.pop("image").map(loosely)).first()


def _table(rows: list[dict[str, Any]], manifest: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame(rows).reindex(columns=_COLUMNS)
    noted = manifest.reindex(table["image"].map(loosely)).set_axis(table.index)
    table = noted.combine_first(table)[list(_COLUMNS)].astype({"grade": "Int64"})
    return table.round(dict.fromkeys(CHANCES, 6) | {"novelty": 2})
