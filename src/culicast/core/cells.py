"""Turning one column of cells, as people type them, into values."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd

from culicast.core.errors import InputError, name_rows
from culicast.core.schema import Column, Spelling

# Never applied to text columns, where NA is Naples.
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nd", "n.d.", "-", "--", "–", "—"}  # noqa: RUF001
_FLAGS = {
    **dict.fromkeys("1 1.0 true t yes y si sim s vero verdadeiro + pos".split(), True),
    **dict.fromkeys("positive positivo positiva detected present presente".split(), True),
    **dict.fromkeys("0 0.0 false f no n nao falso - neg".split(), False),
    **dict.fromkeys("negative negativo negativa not_detected".split(), False),
    **dict.fromkeys("absent ausente assente".split(), False),
}
# English, Italian and Portuguese, by their first three letters.
_MONTH_NAMES = "jan|gen feb|fev mar apr|abr may|mag|mai jun|giu jul|lug aug|ago sep|set oct|ott|out nov dec|dic|dez"  # noqa: E501
_MONTHS = {
    name: number
    for number, names in enumerate(_MONTH_NAMES.split(), start=1)
    for name in names.split("|")
}
_TIME = re.compile(r"(t|,?\s+)\d{1,2}:\d\d.*$")
_NUMERIC_DATE = re.compile(r"(\d{1,4})[-/. ]+(\d{1,2})[-/. ]+(\d{1,4})\.?")
EXACT_COUNT = "[+]?[.,]?[0-9][0-9., '\u00a0\u202f\u2019]*([eE][+-]?[0-9]+)?"
_COUNT_RANGE = re.compile(r"(\d{1,6}) ?(?:(?:[-\u2013]|to|a) ?([1-9]\d{0,5})|\+)")
_COUNT_ABOVE = re.compile(r"(?:>|more than|over|mais de) ?(\d{1,6})")
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_LONGEST_DATE = 80
_COULD_BE_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


def plain(text: object) -> str:
    """Lower case, with no accents and with `_` between words, for comparing names."""
    letters = unicodedata.normalize("NFKD", str(text).casefold())
    kept = "".join(c for c in letters if unicodedata.category(c) not in ("Mn", "Cf"))
    return re.sub(r"(?<=\w)-(?=\w)|[\s_]+", "_", kept.strip())


def is_total(cell: object) -> bool:
    """Whether it is the label of a row of totals."""
    return bool(re.fullmatch(r"(grand_)?tota(l|le|ls|is)(_geral)?:?", plain(cell)))


def as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)  # spreadsheets hold the id 7 as 7.0
    return unicodedata.normalize("NFC", str(cell).strip())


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
        values = words.map(_FLAGS).astype("boolean")
        refuse(values.isna() & ~words.isin(_NO_VALUE), "must be yes/no, 1/0 or positive/negative")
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
        text = text.where(~text.str.lower().isin(_NO_VALUE), "").str.replace("\u2212", "-")
        text = text.str.replace("[ '\u00a0\u202f\u2019](\\d{3})", r"\1", regex=True)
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


def _counts(cells: pd.Series, column: Column, spelling: Spelling, refuse: _Refuse) -> pd.Series:
    """Yes and no are 1 and 0, and a range is the least that it can be."""
    words = cells.map(as_text).astype("str").str.lower()
    worded = words.map(_worded_count).astype(float)
    if not (words == "+").any():
        worded = worded.mask(words == "-")  # alone, a dash is an empty cell
    numeric = words.str.fullmatch(EXACT_COUNT)
    refuse(
        ~numeric & worded.isna() & ~words.isin(_NO_VALUE - {"none"}),  # none could be 0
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
    return _FLAGS.get(plain(word))


def _decimal_mark(text: pd.Series, column: Column, refuse: _Refuse) -> str:
    """Take the mark from the values that can be read only one way."""
    doubtful = text.str.fullmatch(_COULD_BE_THOUSANDS)
    clear = text[~doubtful]
    commas = clear.str.fullmatch(r"[^,]*,[^,.]*|[^,]*\.[^,]*\.[^,]*").sum()
    points = clear.str.fullmatch(r"[^.]*\.[^,.]*|[^.]*,[^.]*,[^.]*").sum()
    if commas or points:
        return "," if commas > points else "."
    # A whole number has no other decimals than zeros.
    grouped = text[doubtful & ~text.str.endswith("000")]
    if column.kind == "integer" and len(grouped):
        return "." if "," in grouped.iloc[0] else ","
    # Measurements with three decimals after a point are ordinary; counts like 1.000 are not.
    if column.kind == "number":
        doubtful &= text.str.contains(",", regex=False)
    refuse(doubtful, "could have decimals or thousands; say which with --decimal , or --decimal .")
    return "."


def _dates(cells: pd.Series, spelling: Spelling, refuse: _Refuse) -> pd.Series:
    def read(order: str) -> pd.Series:
        return pd.Series([_date(cell, order) for cell in cells], dtype="datetime64[s]")

    blank = cells.map(lambda cell: as_text(cell).lower() in _NO_VALUE).astype(bool)
    orders = [spelling.date_order] if spelling.date_order else ["dmy", "mdy", "ymd"]
    values, *others = sorted(map(read, orders), key=lambda reading: -reading.count())
    for other in others:
        if other.count() == values.count():
            refuse(
                values.notna() & other.notna() & (values != other),
                "could be day-first or not; say which with --date-order dmy, mdy or ymd",
            )
    refuse(values.isna() & ~blank, "is not a date like the column's others; write it as 2023-07-28")
    return values


def _date(cell: object, order: str) -> date | None:
    """The day as written: a time and its zone are dropped, not converted."""
    if isinstance(cell, date):
        return cell.date() if isinstance(cell, datetime) else cell
    text = _TIME.sub("", as_text(cell)[:_LONGEST_DATE].lower())
    if re.fullmatch(r"[2-6]\d{4}(\.\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(int(float(text)))
    if re.fullmatch(r"(19|20)\d{6}", text):
        year, month, day = text[:4], text[4:6], text[6:]
    elif numeric := _NUMERIC_DATE.fullmatch(text):
        first, second, third = numeric.groups()
        if len(first) == 4 or (order == "ymd" and "-" in text and len(third) == 2):
            year, month, day = first, second, third
        elif order == "ymd":
            return None
        else:
            year = third
            day, month = (first, second) if order == "dmy" else (second, first)
    else:
        months = [_MONTHS[w[:3]] for w in re.findall(r"[^\W\d]+", text) if w[:3] in _MONTHS]
        numbers = re.findall(r"\d+", text)
        if not months or len(numbers) != 2:
            return None
        month = str(months[-1])  # "martedì" may come before it
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    try:
        pattern = "%y %m %d" if len(year) == 2 else "%Y %m %d"
        return datetime.strptime(f"{year} {month} {day}", pattern).date()
    except ValueError:
        return None
