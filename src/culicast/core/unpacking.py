"""Unpacking workbooks and Parquet files in a process with limits on its memory and time.

One long text may stand in a million cells, so a file's size says little of what it takes to read.
The libraries that read these formats abort when memory runs out, and would take the command with
them.
"""

import os
import pickle
import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from culicast.core.errors import InputError, some

Rows = dict[int, list[Any]]  # by their numbers in the sheet; empty ones are left out

_LEAST_ROOM, _ROOM_PER_BYTE = 512 << 20, 200
_LEAST_SECONDS, _SECONDS_PER_MB = 5, 20


def room_for(path: Path) -> int:
    """The bytes that a file of its size may take once it is unpacked."""
    return _LEAST_ROOM + _ROOM_PER_BYTE * path.stat().st_size


def too_large(path: Path) -> str:
    return (
        f"unpacks to more than the limit of {room_for(path) >> 20:,} MB for a file of its size; "
        "delete any very long texts, and stray cells far from the table"
    )


def read_sheets(path: Path, sheet: str | None) -> dict[str, Rows]:
    """The named sheet, or all."""
    return dict(_confined("workbook", path, *([] if sheet is None else [sheet])))


def try_parquet(path: Path) -> None:
    """Refuse one that does not fit in its room."""
    _confined("parquet", path)


def _confined(*arguments: Any) -> Any:
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, *arguments],
        # Arrow's own allocator, and each thread, would reserve much of the room.
        env=os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        check=False,
    )
    if done.returncode:
        raise InputError(f"is damaged, or {too_large(arguments[1])}")
    if isinstance(answer := pickle.loads(done.stdout), InputError):
        raise answer
    return answer


def _workbook(path: Path, sheet: str | None = None) -> dict[str, Rows]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"has no sheet {sheet!r}; it has {some(book.sheet_names)}")
        return {name: _rows(book, name) for name in ([sheet] if sheet else book.sheet_names)}
    except PasswordError as error:
        raise InputError("has a password; save a copy without it") from error
    except CalamineError as error:
        if "Cannot detect" in str(error):
            raise InputError(
                "is an archive, or a workbook that is damaged or has a password; unpack it, or "
                "save it again"
            ) from error
        if "Cell limit" in str(error):
            raise InputError(
                "has a sheet that spans more than the limit of 100,000,000 cells; delete any stray "
                "cells far from the table"
            ) from error
        raise InputError(f"is damaged ({str(error).strip()}); export it again") from error


def _rows(book: Any, name: str) -> Rows:
    """A cell that is merged downward, as a stratum's often is, holds for each of its rows."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if left == right < len(row):
                row[left] = rows[top][left]
    return {number: row for number, row in enumerate(rows, 1) if row.count("") < len(row)}


def _parquet(path: Path) -> int:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(path).read(use_threads=False)
    decoded = [
        field.with_type(field.type.value_type) if pyarrow.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return len(table.cast(pyarrow.schema(decoded)))


def _main(kind: str, name: str, *sheet: str) -> None:
    path = Path(name)
    for limit, most in (
        (resource.RLIMIT_DATA, room_for(path)),
        (resource.RLIMIT_CPU, _LEAST_SECONDS + (_SECONDS_PER_MB * path.stat().st_size >> 20)),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError):  # it is lower already
            resource.setrlimit(limit, (most, most))
    answer: object
    try:
        answer = _workbook(path, *sheet) if kind == "workbook" else _parquet(path)
    except InputError as error:
        answer = error
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    _main(*sys.argv[1:])
