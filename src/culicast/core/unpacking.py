"""Unpacking workbooks and Parquet files within limits on memory and time.

One long text may stand in a million cells, so a file's size says little of what it takes to read.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pyarrow.parquet
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
)

from culicast.core import isolation
from culicast.core.errors import InputError, some

Result = TypeVar("Result")
Rows = dict[int, list[Any]]  # by their numbers in the sheet; empty ones are left out

NOT_AVAILABLE = "#N/A"  # for any error: it has no value, but is not an empty cell
_ROOM_PER_BYTE, _SECONDS_PER_BYTE = 200, 20e-6


def room_for(path: Path) -> int:
    """The bytes that a file of its size may take once it is unpacked."""
    return isolation.BYTES + _ROOM_PER_BYTE * path.stat().st_size


def too_large(path: Path) -> str:
    return (
        f"unpacks to more than the limit of {room_for(path) >> 20:,} MB for a file of its size; "
        "delete any very long texts, and stray cells far from the table"
    )


def read_sheets(path: Path, sheet: str | None) -> dict[str, Rows]:
    """The named sheet, or all."""
    return _unpacked(_workbook, path, sheet)


def try_parquet(path: Path) -> None:
    """Refuse one that does not fit in its room."""
    _unpacked(_parquet, path)


def _unpacked(read: Callable[..., Result], path: Path, *arguments: object) -> Result:
    try:
        return isolation.isolated(_within_limits, path, read, *arguments)
    except isolation.ReaderError as error:
        raise InputError(f"is damaged, or {too_large(path)}") from error


def _within_limits(path: Path, read: Callable[..., Any], *arguments: object) -> Any:
    size = path.stat().st_size
    isolation.allow(_SECONDS_PER_BYTE * size, _ROOM_PER_BYTE * size)
    return read(path, *arguments)


def _workbook(path: Path, sheet: str | None) -> dict[str, Rows]:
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


def _rows(book: CalamineWorkbook, name: str) -> Rows:
    """A cell that is merged downward, as a stratum's often is, holds for each of its rows."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row in (row for row in rows if CellError in map(type, row)):
        row[:] = [NOT_AVAILABLE if isinstance(cell, CellError) else cell for cell in row]
    for (top, left), (bottom, right) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if left == right < len(row):
                row[left] = rows[top][left]
    return {number: row for number, row in enumerate(rows, 1) if row.count("") < len(row)}


def _parquet(path: Path) -> int:
    table = pyarrow.parquet.ParquetFile(path).read(use_threads=False)
    decoded = [
        field.with_type(field.type.value_type) if pyarrow.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return len(table.cast(pyarrow.schema(decoded)))
