"""Turning columns of cells, as people type them, into values."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from culicast.core.dates import read_date, zoned_time
from culicast.core.faults import Fault, TableError
from culicast.core.schema import Column, Spelling

# Never applied to text columns, where NA is Naples.
NO_VALUE = {"", *"na n/a #n/a <na> nan null none nd n.d. n/d #n/d - -- \u2013 \u2014".split()}
FLAGS = {
    **dict.fromkeys("1 1.0 1,0 true t yes y si sim s vero verdadeiro + pos".split(), True),
    **dict.fromkeys("positive positivo positiva detected present presente".split(), True),
    **dict.fromkeys(
        "rilevato detectado detectavel reagente reactive positiv positif p".split(), True
    ),
    **dict.fromkeys("0 0.0 0,0 false f no n nao falso - neg".split(), False),
    **dict.fromkeys("negative negativo negativa not_detected".split(), False),
    **dict.fromkeys("absent ausente assente negativ negatif".split(), False),
    **dict.fromkeys("non_rilevato nao_detectado nao_detectavel no_detectado".split(), False),
    **dict.fromkeys("nao_reagente non_reactive undetected".split(), False),
}
EXACT_COUNT = "[+]?[.,]?[0-9][0-9., '\u00a0\u202f\u2019]*([eE][+-]?[0-9]+)?"
_COUNT_RANGE = re.compile(r"(\d{1,6}) ?(?:(?:[-\u2013]|to|a) ?([1-9]\d{0,5})|\+)")
_COUNT_ABOVE = re.compile(r"(?:>|more than|over|mais de) ?(\d{1,6})")
_COULD_BE_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
# Numbers whose decimal mark is beyond doubt.
_WITH_COMMA = r"[+-]?(\d*,\d+|\d{1,3}(\.\d{3})+,\d*|\d{1,3}(\.\d{3}){2,})([eE][+-]?\d+)?"
_WITH_POINT = r"[+-]?(\d*\.\d+|\d{1,3}(,\d{3})+\.\d*|\d{1,3}(,\d{3}){2,})([eE][+-]?\d+)?"
_UNIT = r"(?i)(\d) ?(mm|hpa|%|[°º] ?c?)$"
_MARK_SEARCH_ROWS = 1_000
_FEWEST_SWAPPED = 3
_NEAR_FUTURE = timedelta(31)
AMBIGUOUS_MARK = "could have decimals or thousands; say which with --decimal , or --decimal ."


def plain(text: object) -> str:
    """Lower case, with no accents and with `_` between words, for comparing names."""
    letters = unicodedata.normalize("NFKD", str(text).casefold())
    kept = "".join(c for c in letters if unicodedata.category(c) not in ("Mn", "Cf"))
    return re.sub(r"(?<=\w)-(?=\w)|[\s_]+", "_", kept.strip())


def is_total(cell: object) -> bool:
    """Whether it is the label of a row of totals."""
    total = r"(grand_|sub_?)?tota(l|le|li|ls|is)(_geral|_generale|_complessivo)?:?"
    return bool(re.fullmatch(total, plain(cell)))


def respelled(given: pd.Series, ids: pd.Series, names: pd.Series | None = None) -> pd.Series:
    """Match by id; else by id or name with case and leading zeros aside, where only one fits."""

    def loose(text: str) -> str:
        return plain(text).lstrip("0")

    strange = given[~given.isin(ids)].dropna().unique()
    if not len(strange):
        return given
    fits: dict[str, str] = {}
    for known in (ids,) if names is None else (names, ids):
        keys = known.map(loose)
        alone = ~keys.duplicated(keep=False)
        fits |= dict(zip(keys[alone], ids[alone], strict=True))
    return given.map({text: fits.get(loose(text)) for text in strange}).astype("str").fillna(given)


def as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)  # spreadsheets hold the id 7 as 7.0
    return unicodedata.normalize("NFC", str(cell).strip()).replace("\u00a0", " ")


class _Distinct:
    """The distinct cells of several columns, end to end.

    A column repeats few spellings, so each is parsed once; and a wide table costs by its cells,
    not by its columns.
    """

    def __init__(self, columns: Sequence[pd.Series]) -> None:
        self._columns, self.names = columns, [str(cells.name) for cells in columns]
        self._codes, found = zip(*map(pd.factorize, columns), strict=True)
        self._starts = np.cumsum([0, *map(len, found)])
        self.cells = pd.Series(found[0].append(list(found[1:])))
        self.owners = np.repeat(np.arange(len(columns)), np.diff(self._starts))
        self.faults: list[Fault] = []
        self._refused = np.zeros(len(self.cells), bool)

    def per_column(self, holds: pd.Series) -> NDArray[np.intp]:
        """For how many cells of each column it holds."""
        return np.bincount(self.owners[holds.to_numpy(bool)], minlength=len(self._columns))

    def alongside(self, holds: pd.Series) -> NDArray[np.intp]:
        """The same count, for each cell's column."""
        return self.per_column(holds)[self.owners]

    def refuse(self, bad: pd.Series, problem: str) -> None:
        """In `problem`, {name} stands for the column's name."""
        new = bad.to_numpy(bool) & ~self._refused
        self._refused |= new
        for at in np.unique(self.owners[new]):
            cells, own = self._columns[at], new[self._starts[at] : self._starts[at + 1]]
            found = cells[np.append(own, False)[self._codes[at]]]
            name = self.names[at]
            self.faults.append(Fault(f"{name} {problem.replace('{name}', name)}", name, found))

    def spread(self, values: pd.Series) -> list[pd.Series]:
        """A value for each distinct cell -> the columns, with refused cells empty."""
        array = values.mask(self._refused).array
        return [
            pd.Series(array.take(np.where(codes < 0, -1, codes + start), allow_fill=True), c.index)
            for c, codes, start in zip(self._columns, self._codes, self._starts, strict=False)
        ]


def parse_column(cells: pd.Series, column: Column, spelling: Spelling) -> pd.Series:
    """Parse by `column.kind`. Errors name rows by the index of `cells`."""
    (values,), faults = parse_columns([cells], column, spelling)
    if faults:
        raise TableError(faults, values.to_frame())
    return values


def parse_columns(
    columns: Sequence[pd.Series], column: Column, spelling: Spelling
) -> tuple[list[pd.Series], list[Fault]]:
    """Columns of one kind and one dtype, and their faults. Faulty cells come back empty."""
    distinct = _Distinct(columns)
    values = _PARSERS[column.kind](distinct, distinct.cells, column, spelling)
    return distinct.spread(values), distinct.faults


def have_numbers(columns: Sequence[pd.Series]) -> NDArray[np.bool_]:
    """Whether any cell of each starts like a number, where the others hold names or remarks."""
    distinct = _Distinct(columns)
    return distinct.per_column(distinct.cells.astype("str").str.match(r"\W*\d")) > 0


def _texts(_: _Distinct, cells: pd.Series, column: Column, spelling: Spelling) -> pd.Series:
    values = cells.map(as_text).astype("str")
    values = values.mask(values.isin(["", "#N/A", "#N/D"]))
    if column.kind == "word":
        values = values.map(lambda v: column.words.get(plain(v), v), na_action="ignore")
    return values.astype("str")


def _flags(among: _Distinct, cells: pd.Series, column: Column, spelling: Spelling) -> pd.Series:
    words = cells.map(plain).astype("str")
    values = words.str.removesuffix(".").map(FLAGS).astype("boolean")
    among.refuse(
        values.isna() & ~words.isin(NO_VALUE),
        "must be yes/no, 1/0 or positive/negative; say what another word means with "
        f"--value '{column.name}:WORD=yes' or =no",
    )
    return values.mask(_lone_dashes(among, words))


def _lone_dashes(among: _Distinct, words: pd.Series) -> pd.Series:
    """A dash means no only beside a plus. Alone, it is an empty cell."""
    return (words == "-") & (among.alongside(words == "+") == 0)


def _numbers(among: _Distinct, cells: pd.Series, column: Column, spelling: Spelling) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.astype(float)
    else:
        typed = cells.map(lambda cell: isinstance(cell, int | float)).astype(bool)
        text = cells.where(~typed, "").astype("str").str.strip()
        unknown = text.str.lower().isin(NO_VALUE)
        if column.default is not None:
            among.refuse(
                unknown & (text != ""),
                f"could be 0, or {column.default:g} as an empty cell is; write the number, or say "
                f"which with --value '{column.name}:THEIRS=0'",
            )
        text = text.where(~unknown, "").str.replace("\u2212", "-")
        text = text.str.replace("[ '\u00a0\u202f\u2019](\\d{3})", r"\1", regex=True)
        text = _without_unit(among, text)
        commas = _has_comma(among, text, column, spelling)
        bare = text.copy()
        for decimal, thousands, chosen in ((".", ",", ~commas), (",", ".", commas)):
            marked = chosen & text.str.contains(thousands, regex=False)
            grouped = rf"[+-]?[1-9]\d{{0,2}}(\{thousands}\d{{3}})+(\{decimal}\d*)?"
            among.refuse(
                marked & ~text.str.fullmatch(grouped),
                f"is not a number with {decimal!r} as its decimal mark, like the column's others",
            )
            bare = bare.mask(marked, text.str.replace(thousands, "", regex=False))
        bare = bare.str.replace(",", ".", regex=False)
        numeric = bare.str.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
        # Whole numbers have a role, such as a count, and results would be wrong without them.
        other = ", or leave the column out with --ignore '{name}'" * (column.kind == "number")
        among.refuse(~numeric & (text != ""), f"is not a number; correct it{other}")
        values = bare.where(numeric).astype(float).where(~typed, cells.where(typed).astype(float))
    among.refuse(np.isinf(values), "is not a finite number")
    if column.kind == "integer":
        among.refuse(values.notna() & (values % 1 != 0), "must be a whole number")
    return values


def _without_unit(among: _Distinct, text: pd.Series) -> pd.Series:
    """Only a unit that every cell of its column has: 5% beside 0.05 is not 5."""
    filled = text != ""
    firsts = text[filled].groupby(among.owners[filled]).first()
    for unit in {found[2] for first in firsts if (found := re.search(_UNIT, first))}:
        everywhere = among.alongside(filled & ~text.str.endswith(unit)) == 0
        text = text.mask(everywhere, text.str.removesuffix(unit).str.rstrip())
    return text


def _counts(among: _Distinct, cells: pd.Series, column: Column, spelling: Spelling) -> pd.Series:
    """Yes and no are 1 and 0, and a range is the least that it can be."""
    words = cells.map(as_text).astype("str").str.lower()
    worded = words.map(_worded_count).astype(float).mask(_lone_dashes(among, words))
    numeric = words.str.fullmatch(EXACT_COUNT)
    among.refuse(
        ~numeric & worded.isna() & ~words.isin(NO_VALUE - {"none"}),  # none could be 0
        "must be a count of 0 or more, or yes/no; leave it empty if it is unknown",
    )
    return _numbers(among, cells.astype(object).where(numeric, ""), column, spelling).fillna(worded)


def _worded_count(word: str) -> float | None:
    if above := _COUNT_ABOVE.fullmatch(word):
        return int(above[1]) + 1
    # 0-5 says neither yes nor no.
    if (span := _COUNT_RANGE.fullmatch(word)) and 0 < int(span[1]) <= int(span[2] or span[1]):
        return int(span[1])
    return FLAGS.get(plain(word))


def _clear_marks(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The numbers that can only have a decimal comma, and those that can only have a point."""
    clear = ~text.str.fullmatch(_COULD_BE_THOUSANDS)
    return clear & text.str.fullmatch(_WITH_COMMA), clear & text.str.fullmatch(_WITH_POINT)


def has_decimal_commas(grid: pd.DataFrame) -> bool:
    """Whether some columns have them and none has a decimal point. Then 1.250 is a thousand."""
    columns = [cells for _, cells in grid.items()]
    if not columns or any(cells.dtype.kind == "f" for cells in columns):
        return False

    def distinct(rows: int | None) -> tuple[_Distinct, pd.Series]:
        among = _Distinct([cells.iloc[:rows].astype("str") for cells in columns])
        return among, among.cells.str.strip().str.lower()

    among, text = distinct(_MARK_SEARCH_ROWS)
    prose = ~text.str.match(r"\W*\d") & ~text.isin(NO_VALUE)  # among remarks, 1,2 may be a list
    with_commas = (_clear_marks(text)[0] & (among.alongside(prose) == 0)).any()
    return bool(with_commas and not _clear_marks(distinct(None)[1])[1].any())


def may_be_thousands(text: pd.Series) -> pd.Series:
    """Of one column's cells."""
    dotted, hundreds = _dotted_and_hundreds(text)
    return dotted & (hundreds.any() and not any(marks.any() for marks in _clear_marks(text)))


def _dotted_and_hundreds(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Three decimals after a point are ordinary, but not where all the rest are like 530."""
    return text.str.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}"), text.str.fullmatch(r"[+-]?[1-9]\d\d")


def _has_comma(
    among: _Distinct, text: pd.Series, column: Column, spelling: Spelling
) -> NDArray[np.bool_]:
    """Whether each cell's decimal mark is a comma, by the clear values of its column."""
    if spelling.decimal:
        return np.full(len(text), spelling.decimal == ",")
    commas, points = map(among.alongside, _clear_marks(text))
    doubtful = text.str.fullmatch(_COULD_BE_THOUSANDS) & (commas + points == 0)
    dotted, hundreds = _dotted_and_hundreds(text)
    if column.kind == "integer":  # a whole number has no other decimals than zeros
        grouped = doubtful & ~text.str.endswith("000")
        commas = commas + among.alongside(grouped & dotted)
        doubtful &= among.alongside(grouped) == 0
    if column.kind == "number":
        doubtful &= ~dotted | (among.alongside(hundreds) > 0)
    among.refuse(doubtful, AMBIGUOUS_MARK)
    return commas > points


def _dates(among: _Distinct, cells: pd.Series, column: Column, spelling: Spelling) -> pd.Series:
    def read(cells: pd.Series, order: str | None) -> pd.Series:
        return pd.Series([_date(cell, order) for cell in cells], cells.index, "datetime64[s]")

    values = read(cells, spelling.date_order)
    rest = cells[values.isna()]
    rest = rest[~rest.map(lambda cell: as_text(cell).lower() in NO_VALUE).astype(bool)]
    if not spelling.date_order:
        # Else every 28/07/23 could be in 2028.
        year_first = read(rest, "ymd")
        year_first = year_first.mask(year_first > pd.Timestamp(date.today() + _NEAR_FUTURE))
        readings = read(rest, "dmy"), read(rest, "mdy"), year_first
        best, *others = sorted(readings, key=lambda reading: -reading.count())
        for other in (other for other in others if other.count() == best.count()):
            among.refuse(
                (best.notna() & other.notna() & (best != other)).reindex(cells.index).eq(True),
                "could be day-first or not, since no date in the column reads only one way; say "
                "which with --date-order dmy, mdy or ymd",
            )
        values = values.fillna(best)
        among.refuse(
            _swapped(cells, values),
            "may have day and month swapped: a spreadsheet has made dates of only those that it "
            "could read both ways. Correct them or, if they are right, give --date-order",
        )
    among.refuse(
        values.isna() & cells.index.isin(rest.index),
        "is not a date like the column's others; write it as 2023-07-28",
    )
    return _in_zone(values, cells, spelling.timezone, among.names[0])


def _in_zone(days: pd.Series, cells: pd.Series, zone: str, header: str) -> pd.Series:
    """A time that states its zone falls on the day that it then was in ours."""
    if zone == "UTC":  # the default, which says nothing of where the data are from
        return days
    stated = " utc" if re.search(r"(?i)(?<![a-z])(utc|gmt)(?![a-z+-])", header) else ""
    clocks = {
        at: clock
        for at, cell in cells[days.dt.year.between(2, 9998)].items()  # a day more would overflow
        if (clock := zoned_time(as_text(cell)) or zoned_time(as_text(cell) + stated))
    }
    # Programs write a bare day as midnight, in whatever zone.
    if all(clock.replace(tzinfo=None) == time() for clock in clocks.values()):
        return days
    moved = [
        datetime.combine(day, clock).astimezone(ZoneInfo(zone)).date()
        for day, clock in zip(days[list(clocks)], clocks.values(), strict=True)
    ]
    return pd.Series(moved, list(clocks), "datetime64[s]").reindex(days.index).fillna(days)


def _swapped(cells: pd.Series, days: pd.Series) -> pd.Series:
    """Excel in English reads 03/08 as 8 March, and leaves 28/07 as text."""
    typed = cells.map(lambda cell: isinstance(cell, date)).astype(bool)
    made, left = days[typed].dt.day, days[~typed].dropna().dt.day
    split = min(len(made), len(left)) >= _FEWEST_SWAPPED and made.max() <= 12 < left.min()
    return typed & split


def _date(cell: object, order: str | None) -> date | None:
    if isinstance(cell, date):
        return cell.date() if isinstance(cell, datetime) else cell
    return read_date(as_text(cell), order)


_PARSERS: dict[str, Callable[[_Distinct, pd.Series, Column, Spelling], pd.Series]] = {
    "text": _texts,
    "word": _texts,
    "flag": _flags,
    "number": _numbers,
    "integer": _numbers,
    "count": _counts,
    "date": _dates,
}
