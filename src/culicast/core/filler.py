"""Rows that are not data: empty ones, a repeated header, units, totals, and notes below."""

import logging
import re

import numpy as np
import pandas as pd

from culicast.core.cells import NO_VALUE, as_text, is_total, parse_column
from culicast.core.errors import InputError, name_rows
from culicast.core.export import unguarded
from culicast.core.schema import Column, Spelling
from culicast.core.units import UNITS, unit_named

_DASHES = {"-", "--", "\u2013", "\u2014"}
_UNIT = re.compile(
    r"(?i)[(\[]\D.*[)\]]|[%°º]|[°ºo]? ?c|[ckm]?m[23²³]?|m?l|[km]?g|[kh]?pa|m/s|km/h|mg/l|ppm"
    r"|n[.°º]|count|deg(rees)?|gradi|graus|litr(es|i|os)|liters|[dgmay]{2,4}([-/.][dgmay]{2,4}){2}"
)
_NOTE = re.compile(
    r"(?i)(sources?|font[ei]s?|not[ae]s?|obs\w*|osserv\w*|legenda?|n\.?b)\.? ?:|[*#] ?[^\W\d]+\W"
    r"|```"
)
_NUMBER = re.compile(r"\W*\d")
_NEARBY_ROWS = 50

log = logging.getLogger(__name__)


def without_filler(grid: pd.DataFrame, label: str) -> pd.DataFrame:
    """Rows that say anything are left out only at the table's two ends, and the user is told."""
    grid = grid.rename(columns=unguarded)
    filled, repeated = np.empty(grid.shape, bool, order="F"), np.ones(len(grid), bool)
    for at, (name, cells) in enumerate(list(grid.items())):
        if pd.api.types.is_string_dtype(cells.dtype):
            text = cells.astype("str").str.strip()
            filled[:, at] = text.notna() & (text != "")
            repeated &= (text == name).to_numpy()  # joined files
            if (guarded := text.str.contains("'[-=+@\t\r]|^=\"")).any():
                grid.isetitem(at, cells.mask(guarded, text[guarded].map(unguarded)))
        else:
            filled[:, at], repeated[:] = cells.notna(), False
    kept = filled.any(axis=1) & ~repeated
    grid, filled = grid[kept], filled[kept]
    if len(grid) < 2:
        return grid
    start = int(_starts_with_units(grid))
    end = start + _end_of_data(grid.iloc[start:], filled[start:])
    for rows, what in ((grid.index[:start], "units"), (grid.index[end:], "totals or notes")):
        if len(rows):
            log.warning("%s, %s: left out as %s", label, name_rows(rows), what)
    stated = _said(grid.iloc[0]) if start else {}
    data = grid.iloc[start:end]
    data.attrs[UNITS] = {grid.columns[at]: text for at, text in stated.items()}
    return data


def _said(row: pd.Series) -> dict[int, str]:
    """Its filled cells, by position."""
    texts = map(as_text, row.astype(object).fillna(""))
    return {at: text for at, text in enumerate(texts) if text}


def _starts_with_units(grid: pd.DataFrame) -> bool:
    said = _said(grid.iloc[0])
    units = {at: text for at, text in said.items() if text not in _DASHES}
    if not units:
        return len(said) < grid.shape[1] or len(said) > 2  # a dash or two may be results
    below = grid.iloc[1:_NEARBY_ROWS, list(units)].astype("str")
    # An L above other sizes is a size.
    return all(_UNIT.fullmatch(text) or unit_named(text) for text in units.values()) and any(
        cells.str.match(_NUMBER.pattern).mean() > 0.5 for _, cells in below.items()
    )


def _end_of_data(grid: pd.DataFrame, filled: np.ndarray) -> int:
    """Where the totals or notes start, after which no row looks like data."""
    end, columns = len(grid), sum(map(bool, grid.columns))
    # Where the data have rows of one cell, such as a bare address, no later one is taken for prose.
    first_alone = (filled.sum(axis=1) == 1).argmax()
    for at in range(len(grid) - 1, max(0, len(grid) - _NEARBY_ROWS), -1):
        said = _said(grid.iloc[at])
        if not said:
            continue
        place, first = next(iter(said.items()))
        alone = len(said) == 1 < columns
        # A comma in a note starts another cell.
        if len(said) <= max(1, min(2, columns - 1), columns // 3) and _NOTE.match(first):
            end = at
        elif _holds_totals(said, grid.iloc[:at], filled[:at]):
            return at
        elif not alone:
            break
        elif at == first_alone and _is_prose(first, grid.iloc[:at, place], grid.index[at]):
            end = at
    return end


def _is_prose(text: str, above: pd.Series, row: int) -> bool:
    """Words set off by an empty row, or far more of them than the column's values have."""
    usual = above.tail(_NEARBY_ROWS).astype("str").str.count(r"\S+").median()
    set_off = row - above.index[-1] > 1
    return bool(len(text.split()) > (usual if set_off else 2 * usual + 1))


def _holds_totals(said: dict[int, str], above: pd.DataFrame, filled: np.ndarray) -> bool:
    """Any two of a label, a gap where no other row has one, and a sum. "Total" may be an answer."""
    place, first = next(iter(said.items()))
    labelled = is_total(first) and not (above.iloc[:, place] == first).any()
    rest = {at: text for at, text in said.items() if not (labelled and at == place)}
    numbers = {at: text for at, text in rest.items() if text.lower() not in NO_VALUE}
    if not all(map(_NUMBER.match, numbers.values())):
        return False
    gaps = [at for at in np.flatnonzero(filled.all(axis=0)) if at != place and at not in numbers]
    if labelled and gaps:
        return True
    return bool(labelled or (gaps and place > 0)) and any(
        _is_sum(text, above.iloc[:, at]) for at, text in numbers.items()
    )


def _is_sum(total: str, above: pd.Series) -> bool:
    cells = pd.Series([*above, total], dtype=object)
    try:
        *parts, whole = parse_column(cells, Column("", "count"), Spelling()).fillna(0)
    except InputError:
        return False
    return bool(np.count_nonzero(parts) > 1 and np.isclose(sum(parts), whole))
