"""Turning one column of cells, as people type them, into values."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime

import numpy as np
import pandas as pd

from culicast.core.dates import read_date
from culicast.core.errors import InputError, name_rows
from culicast.core.schema import Column, Spelling

# Never applied to text columns, where NA is Naples.
NO_VALUE = {"", *"na n/a #n/a <na> nan null none nd n.d. n/d #n/d - -- \u2013 \u2014".split()}
FLAGS = {
    **dict.fromkeys("1 1.0 1,0 true t yes y si sim s vero verdadeiro + pos".split(), True),
    **dict.fromkeys("positive positivo positiva detected present presente".split(), True),
    **dict.fromkeys("rilevato detectado detectavel".split(), True),
    **dict.fromkeys("0 0.0 0,0 false f no n nao falso - neg".split(), False),
    **dict.fromkeys("negative negativo negativa not_detected".split(), False),
    **dict.fromkeys("absent ausente assente".split(), False),
    **dict.fromkeys("non_rilevato nao_detectado nao_detectavel".split(), False),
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


def parse_column(cells: pd.Series, column: Column, spelling: Spelling) -> pd.Series:
    """Parse by `column.kind`. Errors name rows by the index of `cells`."""
    # A column repeats few spellings, so each is parsed once.
    codes, distinct = pd.factorize(cells)
    spellings = pd.Series(distinct)

    def refuse(bad: pd.Series, problem: str) -> None:
        if bad.any():
            found = cells[np.isin(codes, np.flatnonzero(bad))]
            raise InputError(f"{name_rows(found.index, found)}: {cells.name} {problem}")

    if column.kind in ("number", "integer"):
        values = _numbers(spellings, column, spelling, refuse)
    elif column.kind == "count":
        values = _counts(spellings, column, spelling, refuse)
    elif column.kind == "date":
        values = _dates(spellings, spelling, refuse)
    elif column.kind == "flag":
        words = spellings.map(plain).astype("str")
        values = words.str.removesuffix(".").map(FLAGS).astype("boolean")
        refuse(values.isna() & ~words.isin(NO_VALUE), "must be yes/no, 1/0 or positive/negative")
    else:
        values = spellings.map(as_text).astype("str")
        values = values.where(values != "")
        if column.kind == "word":
            values = values.map(lambda v: column.words.get(plain(v), v), na_action="ignore")
            values = values.astype("str")
    return pd.Series(values.array.take(codes, allow_fill=True), index=cells.index)


_Refuse = Callable[[pd.Series, str], None]


def _numbers(cells: pd.Series, column: Column, spelling: Spelling, refuse: _Refuse) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.astype(float)
    else:
        typed = cells.map(lambda cell: isinstance(cell, int | float)).astype(bool)
        text = cells.where(~typed, "").astype("str").str.strip()
        text = text.where(~text.str.lower().isin(NO_VALUE), "").str.replace("\u2212", "-")
        text = text.str.replace("[ '\u00a0\u202f\u2019](\\d{3})", r"\1", regex=True)
        text = _without_unit(text)
        decimal = spelling.decimal or _decimal_mark(text, column, refuse)
        thousands = "," if decimal == "." else "."
        grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{thousands}\d{{3}})+(\{decimal}\d*)?")
        refuse(
            text.str.contains(thousands, regex=False) & ~grouped,
            f"is not a number with {decimal!r} as its decimal mark, like the column's others",
        )
        bare = text.str.replace(thousands, "", regex=False).str.replace(",", ".", regex=False)
        numeric = bare.str.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
        # Whole numbers have a role, such as a count, and results would be wrong without them.
        other = f", or leave the column out with --ignore '{column.name}'" * (
            column.kind == "number"
        )
        refuse(~numeric & (text != ""), f"is not a number; correct it{other}")
        values = bare.where(numeric).astype(float).where(~typed, cells.where(typed).astype(float))
    refuse(np.isinf(values), "is not a finite number")
    if column.kind == "integer":
        refuse(values.notna() & (values % 1 != 0), "must be a whole number")
    return values


def _without_unit(text: pd.Series) -> pd.Series:
    """Only a unit that every cell has: 5% beside 0.05 is not 5."""
    unit = re.search(_UNIT, next(iter(text[text != ""].head(1)), ""))
    if unit and (text.str.endswith(unit[2]) | (text == "")).all():
        return text.str.removesuffix(unit[2]).str.rstrip()
    return text


def _counts(cells: pd.Series, column: Column, spelling: Spelling, refuse: _Refuse) -> pd.Series:
    """Yes and no are 1 and 0, and a range is the least that it can be."""
    words = cells.map(as_text).astype("str").str.lower()
    worded = words.map(_worded_count).astype(float)
    if not (words == "+").any():
        worded = worded.mask(words == "-")  # alone, a dash is an empty cell
    numeric = words.str.fullmatch(EXACT_COUNT)
    refuse(
        ~numeric & worded.isna() & ~words.isin(NO_VALUE - {"none"}),  # none could be 0
        "must be a count of 0 or more, or yes/no; leave it empty if it is unknown",
    )
    return _numbers(cells.astype(object).where(numeric, ""), column, spelling, refuse).fillna(
        worded
    )


def _worded_count(word: str) -> float | None:
    if above := _COUNT_ABOVE.fullmatch(word):
        return int(above[1]) + 1
    # 0-5 says neither yes nor no.
    if (span := _COUNT_RANGE.fullmatch(word)) and 0 < int(span[1]) <= int(span[2] or span[1]):
        return int(span[1])
    return FLAGS.get(plain(word))


def _clear_marks(text: pd.Series) -> tuple[int, int]:
    """How many of the numbers can only have a decimal comma, and how many only a point."""
    clear = text[~text.str.fullmatch(_COULD_BE_THOUSANDS)]
    return int(clear.str.fullmatch(_WITH_COMMA).sum()), int(clear.str.fullmatch(_WITH_POINT).sum())


def has_decimal_commas(grid: pd.DataFrame) -> bool:
    """Whether some columns have them and none has a decimal point. Then 1.250 is a thousand."""

    def text(cells: pd.Series) -> pd.Series:
        return cells.dropna().astype("str").drop_duplicates().str.strip().str.lower()

    def has_commas(cells: pd.Series) -> bool:
        if not cells.astype("str").str.contains(",", regex=False).any():
            return False
        some = text(cells)  # among codes or remarks, 1,2 may be a list
        return _clear_marks(some)[0] > 0 and (some.str.match(r"\W*\d") | some.isin(NO_VALUE)).all()

    def has_points(cells: pd.Series) -> bool:
        return cells.dtype.kind == "f" or _clear_marks(text(cells))[1] > 0

    columns = [cells for _, cells in grid.items()]
    with_commas = any(has_commas(cells.head(_MARK_SEARCH_ROWS)) for cells in columns)
    return with_commas and not any(map(has_points, columns))


def may_be_thousands(text: pd.Series) -> pd.Series:
    """Three decimals after a point are ordinary, but not where all the rest are like 530."""
    dotted = text.str.fullmatch(_COULD_BE_THOUSANDS) & text.str.contains(".", regex=False)
    return dotted & (text.str.fullmatch(r"[+-]?[1-9]\d\d").any() and not any(_clear_marks(text)))


def _decimal_mark(text: pd.Series, column: Column, refuse: _Refuse) -> str:
    """Take the mark from the values that can be read only one way."""
    commas, points = _clear_marks(text)
    if commas or points:
        return "," if commas > points else "."
    doubtful = text.str.fullmatch(_COULD_BE_THOUSANDS)
    # A whole number has no other decimals than zeros.
    grouped = text[doubtful & ~text.str.endswith("000")]
    if column.kind == "integer" and len(grouped):
        return "." if "," in grouped.iloc[0] else ","
    if column.kind == "number":
        doubtful &= text.str.contains(",", regex=False) | may_be_thousands(text)
    refuse(doubtful, AMBIGUOUS_MARK)
    return "."


def _dates(cells: pd.Series, spelling: Spelling, refuse: _Refuse) -> pd.Series:
    def read(order: str) -> pd.Series:
        return pd.Series([_date(cell, order) for cell in cells], dtype="datetime64[s]")

    blank = cells.map(lambda cell: as_text(cell).lower() in NO_VALUE).astype(bool)
    orders = [spelling.date_order] if spelling.date_order else ["dmy", "mdy", "ymd"]
    values, *others = sorted(map(read, orders), key=lambda reading: -reading.count())
    for other in others:
        if other.count() == values.count():
            refuse(
                values.notna() & other.notna() & (values != other),
                "could be day-first or not, since no date in the column reads only one way; say "
                "which with --date-order dmy, mdy or ymd",
            )
    refuse(values.isna() & ~blank, "is not a date like the column's others; write it as 2023-07-28")
    if not spelling.date_order:
        refuse(
            _swapped(cells, values),
            "may have day and month swapped: a spreadsheet has made dates of only those that it "
            "could read both ways. Correct them or, if they are right, give --date-order",
        )
    return values


def _swapped(cells: pd.Series, days: pd.Series) -> pd.Series:
    """Excel in English reads 03/08 as 8 March, and leaves 28/07 as text."""
    typed = cells.map(lambda cell: isinstance(cell, date)).astype(bool)
    made, left = days[typed].dt.day, days[~typed].dropna().dt.day
    split = min(len(made), len(left)) >= _FEWEST_SWAPPED and made.max() <= 12 < left.min()
    return typed & split


def _date(cell: object, order: str) -> date | None:
    if isinstance(cell, date):
        return cell.date() if isinstance(cell, datetime) else cell
    return read_date(as_text(cell), order)
