"""Reading one date as people type it."""

import re
from datetime import date, datetime, time, timedelta, timezone

# English, Italian and Portuguese, by their first three letters.
_MONTH_NAMES = "jan|gen feb|fev mar apr|abr may|mag|mai jun|giu jul|lug aug|ago sep|set oct|ott|out nov dec|dic|dez"  # noqa: E501
_MONTHS = {
    name: number
    for number, names in enumerate(_MONTH_NAMES.split(), start=1)
    for name in names.split("|")
}
# Italian Windows writes 10.30, and Brazilians 10h30.
_TIME = re.compile(
    r"(t|,?\s+((-|at|[aà]s|alle|ore)\s+)*)\d{1,2}[:h]\d\d.*$|(?<=\d\d)\s+\d{1,2}(\.\d\d){1,2}$"
)
_WEEKDAY = re.compile(r"^[^\d\s]+ (?=\d+([-/.])\d+\1\d)")
_NUMERIC_DATE = re.compile(r"(\d{1,4})[-/. ]+(\d{1,2})[-/. ]+(\d{1,4})\.?")
_YEAR_LAST = re.compile(r"(\d{1,2})(\d\d)((?:19|20)\d\d)")  # a spreadsheet drops its first zero
_ZONED_TIME = re.compile(
    r"(?<![\d:+-])(?P<hour>\d{1,2})[:h](?P<minute>\d\d)(:(?P<second>\d\d)([.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?\(?(?=z|utc|gmt|[+-]\d)(z|utc|gmt)? ?"
    r"((?P<sign>[+-])(?P<hours>[01]?\d)(:?(?P<minutes>[0-5]\d))?)?(?![\w:+-])"
)
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_LONGEST = 80


def read_date(typed: str, order: str | None) -> date | None:
    """The day as written, whatever its time and zone. Without `order`, only if it needs none."""
    text = _WEEKDAY.sub("", _TIME.sub("", typed[:_LONGEST].lower()))
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(int(text[:5]))
    if re.fullmatch(r"(19|20)\d\d(0\d|1[012])\d\d", text):
        year, month, day = text[:4], text[4:6], text[6:]
    elif numeric := _NUMERIC_DATE.fullmatch(text) or _YEAR_LAST.fullmatch(text):
        first, second, third = numeric.groups()
        if len(first) == 4 or (order == "ymd" and len(first) == 2 and len(third) <= 2):
            year, month, day = first, second, third
        elif order not in ("dmy", "mdy"):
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
        year_first = len(numbers[0]) == 4 or (order == "ymd" and len(numbers[1]) <= 2)
        year, day = numbers if year_first else numbers[::-1]
    try:
        pattern = "%y %m %d" if len(year) == 2 else "%Y %m %d"
        return datetime.strptime(f"{year} {month} {day}", pattern).date()
    except ValueError:
        return None


def zoned_time(typed: str) -> time | None:
    """The time of day after a date, if it states its offset from UTC."""
    if not (found := _ZONED_TIME.search(typed[:_LONGEST].lower())):
        return None
    hour, minute, second, hours, minutes = (
        int(found[part] or 0) for part in ("hour", "minute", "second", "hours", "minutes")
    )
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    offset = timedelta(hours=hours, minutes=minutes) * (-1 if found["sign"] == "-" else 1)
    try:
        return time(hour, minute, second, tzinfo=timezone(offset))
    except ValueError:
        return None
