"""Opening a CSV, TSV, Excel or Parquet file as unparsed cells under their header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
from bs4 import UnicodeDammit

from culicast.core.cells import as_text
from culicast.core.errors import InputError, name_rows, some
from culicast.core.unpacking import read_sheets, room_for, too_large, try_parquet

MAX_BYTES = 1 << 30
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 300_000_000
_CELL_BYTES = 32  # about what an empty one takes while it is read
_HEADER_SEARCH_ROWS = 50
_LONGEST_NAME = 1_000
_SEPARATORS = ",;\t|"
_SPARE_COLUMNS = 4

# How many of the wanted columns a row names.
Recognise = Callable[[Sequence[object]], int]


def read_grid(path: Path, recognise: Recognise, sheet: str | None = None) -> pd.DataFrame:
    """Cells with the file's own column names, indexed by the row number that a user sees."""
    check_size(path.stat().st_size)
    with path.open("rb") as file:
        magic = file.read(4)
    try:
        if magic == b"PAR1":
            return _parquet(path)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return _workbook(path, recognise, sheet)
        return _delimited(path, recognise)
    except (
        pd.errors.ParserError,
        pd.errors.ParserWarning,
        csv.Error,
        zipfile.BadZipFile,
        pyarrow.ArrowException,
        UnicodeDecodeError,
    ) as error:
        raise InputError(f"is damaged ({str(error).strip()}); export it again") from error


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"holds more than the limit of {MAX_BYTES >> 20:,} MB")


def check_unpacked(path: Path) -> None:
    """Of a zip archive, such as a workbook or a zipped Shapefile."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))


def check_parquet(facts: pyarrow.parquet.FileMetaData) -> None:
    _check_shape(facts.num_rows, facts.num_columns)
    check_size(sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups)))


def check_decoded(path: Path, facts: pyarrow.parquet.FileMetaData) -> None:
    """A Parquet file holds a repeated value once. No value is larger than its column's part."""
    groups = map(facts.row_group, range(facts.num_row_groups))
    parts = (group.column(at) for group in groups for at in range(facts.num_columns))
    if sum(part.num_values * part.total_uncompressed_size for part in parts) > room_for(path):
        try_parquet(path)


def _check_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"has {rows:,} rows of {columns:,} columns, which is past the limit of {MAX_ROWS:,} "
            f"rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
        )


def without_bytes(grid: pd.DataFrame) -> pd.DataFrame:
    """Shapes and pictures are no cells."""
    return grid.loc[:, [pd.api.types.infer_dtype(cells) != "bytes" for _, cells in grid.items()]]


def _parquet(path: Path) -> pd.DataFrame:
    try:
        file = pyarrow.parquet.ParquetFile(path)
        check_parquet(file.metadata)
        check_decoded(path, file.metadata)
        grid = file.read().to_pandas(ignore_metadata=True)
    except OSError as error:  # Arrow's word for most damage
        raise pyarrow.ArrowException(str(error)) from error
    grid = grid.loc[:, ~grid.columns.str.startswith("__index_level_")]
    grid = without_bytes(grid).astype(dict.fromkeys(grid.select_dtypes("category"), object))
    return grid.set_axis(pd.RangeIndex(1, len(grid) + 1))


def _find_header(rows: Iterable[Sequence[object]], recognise: Recognise) -> tuple[int, int, int]:
    """(names recognised, cells filled, position) of the likeliest header; the first wins a tie."""
    said = (
        [str(cell)[:_LONGEST_NAME] for cell in row if cell != ""]
        for row in islice(rows, _HEADER_SEARCH_ROWS)
    )
    ranked = [
        (recognise(row[:MAX_COLUMNS]), sum(as_text(cell) != "" for cell in row), position)
        for position, row in enumerate(said)
    ]
    return max(ranked, key=lambda rank: rank[:2], default=(0, 0, 0))


def _workbook(path: Path, recognise: Recognise, sheet: str | None) -> pd.DataFrame:
    check_unpacked(path)
    sheets = read_sheets(path, sheet)
    headers = {name: _find_header(rows.values(), recognise) for name, rows in sheets.items()}
    if not any(filled for _, filled, _ in headers.values()):
        raise InputError("is empty")
    best = max(headers, key=lambda name: headers[name][:2])
    rivals = [name for name in headers if headers[name][0] == headers[best][0] > 0]
    if len(rivals) > 1:
        raise InputError(f"has the table on several sheets ({some(rivals)}); pick one with --sheet")
    numbers = list(sheets[best])[headers[best][2] :]
    header, *body = (sheets[best][number] for number in numbers)
    _check_shape(len(body), len(header))
    return _under_header(pd.DataFrame(body, numbers[1:], dtype=object), header)


def _delimited(path: Path, recognise: Recognise) -> pd.DataFrame:
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError("is not a CSV, TSV, Excel or Parquet file")
    top = text[: 1 << 20]
    if re.match(r"(?i)\s*<(!doctype|html|table|meta|\?xml)", top):
        raise InputError("is a web page or XML; if it holds the table, save it as CSV or .xlsx")

    def rows(separator: str) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(top, newline=""), delimiter=separator, skipinitialspace=True)

    headers = {separator: _find_header(rows(separator), recognise) for separator in _SEPARATORS}
    separator = max(headers, key=lambda mark: headers[mark][:2])
    _, filled, position = headers[separator]
    if not filled:
        raise InputError("is empty")
    *above, header = islice(rows(separator), position + 1)
    width = max(map(len, [header, *above]))
    lines = max(text.count("\n"), text.count("\r"))
    _check_shape(lines, width)
    if lines * width * _CELL_BYTES > room_for(path):  # short lines are filled up to the header's
        raise InputError(too_large(path))
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        cells = pd.read_csv(
            io.StringIO(text, newline=None),
            sep=separator,
            header=None,
            names=range(width + _SPARE_COLUMNS),
            index_col=False,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    return _under_header(cells.set_axis(cells.index + 1).iloc[position + 1 :], header)


def _under_header(body: pd.DataFrame, header: Sequence[object]) -> pd.DataFrame:
    if body.empty:
        return pd.DataFrame(columns=[as_text(cell) for cell in header], dtype=object)
    # Unquoted decimal commas spill like this, and shift every later value.
    spilled = (body.iloc[:, len(header) :] != "").any(axis=1)
    if spilled.any():
        raise InputError(
            f"{name_rows(body.index[spilled])}: more cells than the header has names; "
            "put quotes around values that hold the separator"
        )
    return body.iloc[:, : len(header)].set_axis([as_text(cell) for cell in header], axis=1)
