"""Rows that are not data: empty ones, a repeated header, units, totals, and notes below."""

import logging
import re

import numpy as np
import pandas as pd

from culicast.core.cells import FLAGS, plain
from culicast.core.errors import InputError, name_rows
from culicast.core.export import unguarded
from culicast.core.totals import rows_of_totals
from culicast.core.units import UNITS, unit_named, unit_stated
from culicast.core.written import Written

_DASHES = {"-", "--", "\u2013", "\u2014"}
# What a row of units says of the columns that have none.
_LIKE_A_UNIT = re.compile(
    r"(?i)[(\[]\D.*[)\]]|[°º]|ph|n[.°º]|count|deg(rees)?|gradi|graus|grados"
    r"|[dgmay]{2,4}([-/.][dgmay]{2,4}){2}"
)
_NOTE = re.compile(
    r"(?i)(sources?|font[ei]s?|not[ae]s?|obs\w*|osserv\w*|legenda?|n\.?b)\.? ?:|[*#] ?[^\W\d]+\W"
    r"|```"
)
_NEARBY_ROWS = 50

log = logging.getLogger(__name__)


def without_filler(grid: pd.DataFrame, label: str) -> pd.DataFrame:
    """The user is told of rows that say anything. `attrs[UNITS]` has the row of units, by name."""
    grid = grid.rename(columns=unguarded)
    if grid.empty:
        return grid.iloc[:0]
    cells = Written.of(grid)
    _unguard(grid, cells)
    repeated = _repeats_header(grid, cells)  # joined files
    kept = cells.filled.any(axis=1) & ~repeated
    parts = np.cumsum(repeated)[kept]
    grid, cells = grid[kept], cells.rows(kept)
    if len(grid) < 2:
        return grid
    units, stated = _rows_of_units(grid, cells, np.unique(parts, return_index=True)[1])
    totals = rows_of_totals(grid, cells) & ~units
    totals[_end_of_data(grid, cells, totals) :] = True
    for rows, what in ((units, "units"), (totals, "totals or notes")):
        if rows.any():
            log.warning("%s, %s: left out as %s", label, name_rows(grid.index[rows]), what)
    data = grid[~(units | totals)]
    data.attrs[UNITS] = stated
    return data


def _unguard(grid: pd.DataFrame, cells: Written) -> None:
    guarded = cells.where(cells.texts.str.contains("'[-=+@\t\r]|^=\""))
    for at in np.flatnonzero(guarded.any(axis=0)):
        column = grid.iloc[:, at].copy()
        column[guarded[:, at]] = [unguarded(str(cell).strip()) for cell in column[guarded[:, at]]]
        grid.isetitem(at, column)


def _repeats_header(grid: pd.DataFrame, cells: Written) -> np.ndarray:
    repeated = np.asarray(cells.where(cells.texts.isin(grid.columns)).all(axis=1))
    distinct, which = np.unique(cells.codes[repeated], axis=0, return_inverse=True)
    is_header = [list(cells.texts.array.take(codes)) == list(grid.columns) for codes in distinct]
    repeated[repeated] = np.array(is_header, bool)[which]
    return repeated


def _rows_of_units(
    grid: pd.DataFrame, cells: Written, starts: np.ndarray
) -> tuple[np.ndarray, dict[str, str]]:
    """Those that start the table, or a file joined to it, and what they say of each column."""
    found, stated = np.zeros(len(grid), bool), dict[str, str]()
    for start in starts[~cells.numeric[starts].any(axis=1)]:
        if not _is_units(cells, start):
            continue
        found[start] = True
        for name, text in zip(grid.columns, cells.row(start), strict=True):
            if start == 0 and text:
                stated[name] = text
            elif (unit := unit_named(text)) and unit != unit_stated(name, stated.get(name, "")):
                raise InputError(
                    f"{name_rows([grid.index[start]], [text])}: {name} has another unit from here "
                    "on; give the whole column one"
                )
    return found, stated


def _is_units(cells: Written, start: int) -> bool:
    """Words above numbers, and none that the rows below have too: an L above sizes is a size."""
    row, below = cells.row(start), slice(start + 1, start + _NEARBY_ROWS)
    said = np.array([text != "" and text not in _DASHES for text in row])
    if not said.any():  # a dash or two may be results
        return bool(start == 0 and (not all(row) or len(row) > 2))
    known = np.array([bool(_LIKE_A_UNIT.fullmatch(text) or unit_named(text)) for text in row])
    answers = np.array([plain(text) in FLAGS for text in row]) | ~cells.valued[start]
    above_numbers = 2 * cells.numeric[below].sum(axis=0) > cells.valued[below].sum(axis=0)
    data = cells.numeric[below].any(axis=1)
    recurs = (cells.codes[below][data] == cells.codes[start]).any(axis=0)
    if (said & ~known & recurs).any():
        return False
    odd = said & above_numbers & (known | ~answers)
    return bool((odd & known).any() or (odd.sum() == said.sum() > 1 and not said[0]))


def _end_of_data(grid: pd.DataFrame, cells: Written, totals: np.ndarray) -> int:
    """Where the last totals or notes start, after which no row looks like data."""
    end, columns = len(grid), sum(map(bool, grid.columns))
    # Where the data have rows of one cell, such as a bare address, no later one is taken for prose.
    first_alone = (cells.filled.sum(axis=1) == 1).argmax()
    for at in range(len(grid) - 1, max(0, len(grid) - _NEARBY_ROWS), -1):
        said = np.flatnonzero(cells.filled[at])
        first = cells.texts[cells.codes[at, said[0]]]
        alone = len(said) == 1 < columns
        # A comma in a note starts another cell.
        if len(said) <= max(1, min(2, columns - 1), columns // 3) and _NOTE.match(first):
            end = at
        elif totals[at]:
            return at
        elif not alone:
            break
        elif at == first_alone and _is_prose(first, grid.iloc[:at, said[0]], grid.index[at]):
            end = at
    return end


def _is_prose(text: str, above: pd.Series, row: int) -> bool:
    """Words set off by an empty row, or far more of them than the column's values have."""
    usual = above.tail(_NEARBY_ROWS).astype("str").str.count(r"\S+").median()
    set_off = row - above.index[-1] > 1
    return bool(len(text.split()) > (usual if set_off else 2 * usual + 1))
