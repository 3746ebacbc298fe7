"""Rows of totals and subtotals, wherever they stand.

"Total" may be an answer, as to how much sun a container gets, and one row may equal a sum by
chance. So the rows with a label in one column, or with a gap in it, are judged together.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from culicast.core.written import Written

_TOTAL = r"tota(?:l|le|li|ls|is|les)\b"
_LABEL = rf"(?i)\b{_TOTAL}|^(?:sum|somm?a|suma|tot)\b"  # Excel's own are like "Centro Total"
_SURE_LABEL = rf"(?i)sub[ -]?{_TOTAL}|grand total|totale? (?:geral|general|complessivo)"
_KEY_COLUMNS = 3  # at the left, where a row of sums has its label or a gap
_MOST_COLUMNS = 12  # of labels, and of sums
_USUALLY = 0.9


def rows_of_totals(grid: pd.DataFrame, cells: Written) -> np.ndarray:
    early = cells.filled.cumsum(axis=1, dtype=np.int16) <= _KEY_COLUMNS  # later, it is a remark
    sure = cells.where(cells.texts.str.match(_SURE_LABEL)) & early
    labels = cells.where(cells.texts.str.contains(_LABEL)) & early
    # A row of data has words of its own.
    words = cells.valued & ~cells.numeric & ~_repeats(cells.codes)
    found = np.asarray(sure[np.arange(len(grid)), (words | sure).argmax(axis=1)])
    bare = ~(words & ~labels).any(axis=1) & (cells.numeric | labels).any(axis=1)

    counts = labels.sum(axis=0)
    for at in np.argsort(-counts)[: min(_MOST_COLUMNS, np.count_nonzero(counts))]:
        marked = labels[:, at] & ~found
        if not _most(np.diff(marked, prepend=False), marked):
            continue  # rows in a run have a name in common, such as Posto Total
        sums = _sums(grid, cells, marked, found, bare & ~cells.valued[:, :at].any(axis=1))
        gaps = bare & _has_gap(cells, marked | found)
        found |= sums | (marked & gaps & _most(gaps | sums, marked))
    for gaps in ~cells.filled.T[:_KEY_COLUMNS]:
        marked = gaps & bare & ~found
        if _most(marked, gaps & cells.numeric.any(axis=1) & ~found):
            found |= _sums(grid, cells, marked, found, ~cells.filled[:, 0])
    return found


def _repeats(codes: np.ndarray) -> np.ndarray:
    """Cells like the one above or below, as the name of a subtotal's group is."""
    same = np.zeros(codes.shape, bool)
    same[1:] = codes[1:] == codes[:-1]
    return np.asarray(same | np.roll(same, -1, axis=0))


def _most(holds: np.ndarray, among: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(holds & among) > np.count_nonzero(among))


def _has_gap(cells: Written, marked: np.ndarray) -> np.ndarray:
    """Rows with no value in a column that the data fill. Notes may follow the last marked row."""
    above = np.logical_or.accumulate(marked[::-1])[::-1] & ~marked
    data = cells.filled[above if above.any() else ~marked]
    usual = data.sum(axis=0) >= max(1, _USUALLY * len(data))
    return np.asarray((~cells.valued[:, usual]).any(axis=1))


def _sums(
    grid: pd.DataFrame,
    cells: Written,
    marked: np.ndarray,
    skipped: np.ndarray,
    nameless: np.ndarray,
) -> np.ndarray:
    """The marked rows that hold sums. A lone sum may be chance, unless its row is nameless."""
    found, evidence = np.zeros(len(grid), bool), 0
    columns = np.flatnonzero(cells.numeric[marked].any(axis=0))
    # Ids come first, and counts last.
    for at in {*columns[: _MOST_COLUMNS // 2], *columns[-_MOST_COLUMNS // 2 :]}:
        readings = (np.where(skipped, 0, each) for each in _readings(grid.iloc[:, at]))
        fits = (fit for numbers in readings for fit in _fits(numbers, marked))
        equal, count = max(fits, key=lambda fit: fit[1], default=(False, 0))
        found[marked] |= equal
        evidence += count
    return found if evidence > 1 else found & nameless


def _fits(numbers: np.ndarray, marked: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """If most marked numbers add up the run above them, or most the run below, or all the rows:
    which do, and how many of those have several parts."""
    totals, parts = numbers[marked], np.where(marked, 0, np.nan_to_num(numbers))
    runs, sizes = (np.bincount(np.cumsum(marked), each) for each in (parts, parts != 0))
    whole = np.isclose(totals, parts.sum()) & (sizes.sum() > 1)
    for side in (slice(None, -1), slice(1, None)):
        equal, telling = np.isclose(totals, runs[side]) | whole, (sizes[side] > 1) | whole
        if equal.mean() > 0.5 and _most(equal, telling):
            yield equal, int((equal & telling).sum())


def _readings(cells: pd.Series) -> Iterator[np.ndarray]:
    """With a decimal point, and with a decimal comma."""
    codes, distinct = pd.factorize(cells.astype("str"), use_na_sentinel=False)
    text = pd.Series(distinct)
    for thousands in ",." if text.str.contains("[.,]").any() else ",":
        digits = text.str.replace(thousands, "", regex=False).str.replace(",", ".", regex=False)
        numbers = pd.to_numeric(digits, errors="coerce").to_numpy(float, na_value=np.nan)
        yield np.where(np.isfinite(numbers), numbers, np.nan)[codes]
