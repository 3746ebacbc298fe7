"""Opening a CSV, TSV, Excel or Parquet file as unparsed cells under their header."""

import csv
import io
import warnings
import zipfile
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from culicast.core.cells import as_text
from culicast.core.errors import InputError, name_rows, some

MAX_BYTES = 1 << 30
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
_HEADER_SEARCH_ROWS = 50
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
        CalamineError,
        zipfile.BadZipFile,
        pyarrow.ArrowException,
    ) as error:
        raise InputError(f"is damaged ({str(error).strip()}); export it again") from error


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"holds more than the limit of {MAX_BYTES >> 20:,} MB")


def _check_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(f"is past the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns")


def _parquet(path: Path) -> pd.DataFrame:
    file = pyarrow.parquet.ParquetFile(path)
    _check_shape(file.metadata.num_rows, file.metadata.num_columns)
    grid = file.read().to_pandas(ignore_metadata=True)
    grid = grid.loc[:, ~grid.columns.str.startswith("__index_level_")]
    grid = grid.astype(dict.fromkeys(grid.select_dtypes("category"), object))
    return grid.set_axis(pd.RangeIndex(1, len(grid) + 1))


def _find_header(rows: Iterable[Sequence[object]], recognise: Recognise) -> tuple[int, int, int]:
    """(names recognised, cells filled, position) of the likeliest header; the first wins a tie."""
    ranked = [
        (recognise(row[:MAX_COLUMNS]), sum(as_text(cell) != "" for cell in row), position)
        for position, row in enumerate(islice(rows, _HEADER_SEARCH_ROWS))
    ]
    return max(ranked, key=lambda rank: rank[:2], default=(0, 0, 0))


def _workbook(path: Path, recognise: Recognise, sheet: str | None) -> pd.DataFrame:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(f"has no sheet {sheet!r}; it has {some(book.sheet_names)}")
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in ([sheet] if sheet else book.sheet_names)
    }
    headers = {name: _find_header(rows, recognise) for name, rows in sheets.items()}
    best = max(headers, key=lambda name: headers[name][:2])
    rivals = [name for name in headers if headers[name][0] == headers[best][0] > 0]
    if len(rivals) > 1:
        raise InputError(f"has the table on several sheets ({some(rivals)}); pick one with --sheet")
    _, filled, position = headers[best]
    if not filled:
        raise InputError("is empty")
    header, *body = sheets[best][position:]
    _check_shape(len(body), len(header))
    return _under_header(pd.DataFrame(body, dtype=object), header, position)


def _delimited(path: Path, recognise: Recognise) -> pd.DataFrame:
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError("is not a CSV, TSV, Excel or Parquet file")
    top = text[: 1 << 20]

    def rows(separator: str) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(top, newline=""), delimiter=separator, skipinitialspace=True)

    headers = {separator: _find_header(rows(separator), recognise) for separator in _SEPARATORS}
    separator = max(headers, key=lambda mark: headers[mark][:2])
    _, filled, position = headers[separator]
    if not filled:
        raise InputError("is empty")
    *above, header = islice(rows(separator), position + 1)
    _check_shape(text.count("\n"), len(header))
    width = max(map(len, [header, *above])) + _SPARE_COLUMNS
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        cells = pd.read_csv(
            io.StringIO(text, newline=None),
            sep=separator,
            header=None,
            names=range(width),
            index_col=False,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    return _under_header(cells.iloc[position + 1 :], header, position)


def _under_header(body: pd.DataFrame, header: Sequence[object], position: int) -> pd.DataFrame:
    body = body.set_axis(pd.RangeIndex(position + 2, position + 2 + len(body)))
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
