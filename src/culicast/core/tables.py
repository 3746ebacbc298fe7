"""The one table reader: any supported file in, a schema's typed columns out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from pathlib import Path
from shlex import quote

import pandas as pd

from culicast.core.cells import as_text, has_decimal_commas, have_numbers, parse_columns, plain
from culicast.core.errors import InputError, some
from culicast.core.faults import Fault, TableError, in_rows, without_coordinates
from culicast.core.filler import without_filler
from culicast.core.grids import read_grid
from culicast.core.schema import Column, Schema, Spelling
from culicast.core.units import UNITS, unit_stated

UNREAD = "unread"  # in a table's attrs: the file's columns that have no role
# In its attrs too, where unlisted columns stay text for a model to interpret.
HEADERS, DECIMAL = "headers", "decimal"  # the file's name for each column; its decimal mark


def read_table(
    path: Path, schema: Schema, spelling: Spelling | None = None, label: str | None = None
) -> pd.DataFrame:
    """Read a table. Its index is the row number in the file, for later messages."""
    spelling = spelling or Spelling()
    names = [spelling.columns.get(column.name, column.name) for column in schema.columns]
    with about(label or str(path)):
        return parse_grid(read_cells(path, names, spelling.sheet), schema, spelling)


def read_cells(path: Path, names: Iterable[str], sheet: str | None = None) -> pd.DataFrame:
    """A table's cells as they were written, under the row that has most of `names`."""
    wanted = set(map(plain, names))

    def recognise(row: Sequence[object]) -> int:
        return len(wanted.intersection(map(plain, row)))

    if not path.is_file():
        raise InputError("is not a file")
    return without_filler(read_grid(path, recognise, sheet), path.name)


@contextmanager
def about(label: str) -> Iterator[None]:
    """Put the file's name in front of input errors."""
    try:
        yield
    except TableError as error:
        raise TableError(error.faults, error.table, label) from None
    except InputError as error:
        joint = ", " if str(error).startswith("row") else " "
        raise InputError(f"{label}{joint}{error}") from error


def with_decimal(spelling: Spelling, grid: pd.DataFrame) -> Spelling:
    """What the file as a whole shows settles the columns that cannot tell for themselves."""
    settled = spelling.decimal is None and has_decimal_commas(grid)
    return spelling.model_copy(update={"decimal": ","}) if settled else spelling


def parse_grid(grid: pd.DataFrame, schema: Schema, spelling: Spelling) -> pd.DataFrame:
    """A `TableError` has the faults of every column."""
    stated, header = grid.attrs.get(UNITS, {}), list(grid.columns)
    grid = grid.copy(deep=False)
    grid.attrs = {}  # pandas would copy them for each column
    spelling = with_decimal(spelling, grid)
    positions = match_columns(header, schema, spelling)
    given = [cells for _, cells in grid.items()]
    words = {plain(name): meant for name, meant in spelling.values.items()}
    columns = {name: _reworded(given[at], words.get(plain(name))) for name, at in positions.items()}
    table, faults = _parsed(columns, schema, spelling)

    read = {*map(plain, spelling.ignore), *(plain(header[positions[name]]) for name in table)}
    unread = [at for at, name in enumerate(header) if plain(name) not in read]
    parsed = pd.DataFrame(table, index=grid.index)
    parsed.attrs[UNREAD] = [header[at] for at in unread if header[at]]
    units = {
        name: unit_stated(header[at], stated.get(header[at], ""))
        for name, at in positions.items()
        if schema.others is not None and name in table
    }
    if units := {name: unit for name, unit in units.items() if unit}:
        parsed.attrs[UNITS] = units
    if schema.others is not None and schema.others.kind == "text":
        parsed.attrs[HEADERS] = {name: header[at] for name, at in positions.items()}
        parsed.attrs[DECIMAL] = spelling.decimal
    for column in (each for each in schema.columns if each.name not in table):
        faults += _mistaken_for_absent(column, {at: given[at] for at in unread})
    if faults:
        raise TableError(without_positions(faults, schema), parsed)
    return parsed


def _reworded(cells: pd.Series, meant: Mapping[str, str] | None) -> pd.Series:
    if not meant:
        return cells
    ours = {plain(theirs): word for theirs, word in meant.items()}
    changes = {cell: ours.get(plain(as_text(cell)), cell) for cell in cells.dropna().unique()}
    return cells.astype(object).map(changes)


def _parsed(
    columns: Mapping[str, pd.Series], schema: Schema, spelling: Spelling
) -> tuple[dict[str, pd.Series], list[Fault]]:
    """Unlisted columns are parsed together, since there may be thousands."""
    batches: dict[object, dict[str, pd.Series]] = defaultdict(dict)
    for name, cells in columns.items():
        column = schema.column(name)
        if column is schema.others and column and column.kind == "text":
            cells = _with_mark(cells, spelling.decimal)
        together = column is schema.others and column and column.kind != "date"
        batches[cells.dtype if together else (name,)][name] = cells
    table, faults = dict[str, pd.Series](), list[Fault]()
    for batch in batches.values():
        column = schema.column(next(iter(batch)))
        assert column is not None
        if column is schema.others and column.kind == "number":
            batch = dict(compress(batch.items(), have_numbers(list(batch.values()))))
        if batch:
            values, found = parse_columns(list(batch.values()), column, spelling)
            table |= dict(zip(batch, values, strict=True))
            ours = {str(cells.name): name for name, cells in batch.items()}
            faults += [replace(fault, column=ours[fault.column]) for fault in found]
    return {name: table[name] for name in columns if name in table}, faults


def _mistaken_for_absent(column: Column, unread: Mapping[int, pd.Series]) -> Iterator[Fault]:
    """Where a default would stand in for what the file may say under another name."""
    if column.resembled_by is None:
        return
    for at, cells in unread.items():
        name = str(cells.name)
        if column.resembled_by(name, cells):
            remedy = (
                f"Read it with --column {quote(f'{column.name}={name}')} or, if it is something "
                f"else, leave it out with --ignore {quote(name)}"
                if name
                else f"Name it {column.name} or, if it is something else, delete it"
            )
            which = repr(name) if name else f"number {at + 1}"
            yield Fault(
                f"has no column {column.name}, but its column {which} may be that. {remedy}"
            )


def without_positions(faults: Sequence[Fault], schema: Schema) -> list[Fault]:
    """Messages reach logs and alerts, so they quote no private cell, nor one that has strayed."""
    private = {column.name for column in schema.columns if column.private}

    def hidden(fault: Fault) -> Fault:
        if fault.column in private:
            return in_rows(fault.cells.index, fault.problem, fault.column)
        shown = fault.cells.map(lambda cell: without_coordinates(str(cell)), na_action="ignore")
        return replace(fault, cells=shown)

    return list(map(hidden, faults) if private else faults)


def _with_mark(cells: pd.Series, decimal: str | None) -> pd.Series:
    """A workbook's number 7.125, kept as text, must not later read as thousands."""
    if decimal != "," or isinstance(cells.dtype, pd.StringDtype):
        return cells
    return cells.map(
        lambda cell: as_text(cell).replace(".", ",") if isinstance(cell, float) else cell,
        na_action="ignore",
    )


def match_columns(header: list[str], schema: Schema, spelling: Spelling) -> dict[str, int]:
    """Our name for each column to be read, and its position."""
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        if plain(name):
            positions.setdefault(plain(name), []).append(position)
    has = f"it has {without_coordinates(some(filter(None, header), 12)) or 'none'}"
    ours = [column.name for column in schema.columns]
    if strange := [name for name in spelling.columns if name not in ours]:
        raise InputError(
            f"cannot take --column {strange[0]}=...: the name before = is one of {some(ours, 12)}"
        )
    for name in (*spelling.columns.values(), *spelling.ignore):
        if plain(name) not in positions:
            raise InputError(f"has no column {name!r}; {has}")

    taken = {plain(name) for name in (*spelling.columns.values(), *spelling.ignore)}
    theirs = {name: plain(name) for name in ours if plain(name) in positions.keys() - taken}
    theirs |= {name: plain(spelled) for name, spelled in spelling.columns.items()}
    theirs = {name: theirs[name] for name in ours if name in theirs}
    if schema.others is not None:
        spoken_for = taken | {plain(name) for name in ours}
        theirs |= {name: name for name in sorted(positions.keys() - spoken_for)}

    missing = [c.name for c in schema.columns if c.required and c.name not in theirs]
    if schema.either and not any(theirs.keys() >= set(names) for names in schema.either):
        missing.append(", or ".join(" and ".join(names) for names in schema.either))
    if missing:
        raise InputError(
            f"lacks the column {'; '.join(missing)} ({has}). "
            f"If it has another name, say so with --column {missing[0].split(',')[0]}=THEIRS"
        )
    if strange := [name for name in spelling.values if plain(name) not in map(plain, theirs)]:
        raise InputError(
            f"cannot take --value {strange[0]}:...: the name before : is one of {some(theirs, 12)}"
        )
    if twice := [name for name in theirs.values() if len(positions[name]) > 1]:
        raise InputError(f"has more than one column named {twice[0]!r}; rename or remove one")
    return {name: positions[spelled][0] for name, spelled in theirs.items()}
