"""Reading the fields of a reply, any of which may be absent or of another type."""

import math
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from culicast.sources import web
from culicast.sources.street.ground import LonLat
from culicast.sources.web import Json

_EARLIEST = date(2001, 1, 1)  # a camera whose clock was never set says 1970, 1980 or 2000


def listed(entries: Json) -> list[Json]:
    if not isinstance(entries, list):
        raise TypeError
    return entries


def nested(entry: Json, *path: str) -> Json:
    """None where any step of the path is absent."""
    for key in path:
        entry = entry.get(key) if isinstance(entry, dict) else None
    return entry


def text(value: Json) -> str:
    """One printable line, of a length that a table can hold."""
    written = str(value) if isinstance(value, str | int) else ""
    return "".join(filter(str.isprintable, written[:2000])).strip()


def identifier(value: Json) -> str:
    if not (found := text(value)):
        raise ValueError
    return found


def number(value: Json) -> float | None:
    with suppress(*web.MISSHAPEN):
        if math.isfinite(found := float(value)):
            return found
    return None


def position(lon: Json, lat: Json) -> LonLat:
    if not (abs(float(lon)) <= 180 and abs(float(lat)) <= 90):
        raise ValueError
    return float(lon), float(lat)


def heading(*values: Json) -> float | None:
    """The first that is known. Cameras write -1 when they have no compass."""
    known = (angle % 360 for angle in map(number, values) if angle is not None and angle != -1)
    return next(known, None)


def moment(value: Json) -> datetime | None:
    """From ISO text, or from milliseconds since 1970."""
    with suppress(*web.MISSHAPEN, OSError):
        if isinstance(value, str):
            found = datetime.fromisoformat(value)
            return found if found.tzinfo else web.in_utc(found)
        return datetime.fromtimestamp(value / 1000, UTC)
    return None


def day(when: datetime | None) -> str:
    """Empty if the clock was plainly wrong: a date in the future would always be the newest."""
    believable = when and _EARLIEST <= when.date() <= date.today() + timedelta(1)
    return when.date().isoformat() if when and believable else ""
