"""Sources that hold only recent rows, whose history is what has been stored."""

import pandas as pd

from culicast.core.language import Message
from culicast.core.schema import Schema

STORED = "stored"  # in place of a row's number
_LONG_GAP = pd.Timedelta(days=21)


def with_history(schema: Schema, stored: pd.DataFrame | None, recent: pd.DataFrame) -> pd.DataFrame:
    """The stored rows before the source's first date, and then its own."""
    if stored is None:
        return recent
    kept = stored if recent.empty else stored[stored["date"] < recent["date"].min()]
    defaults = {c.name: c.default for c in schema.columns if c.default is not None}
    kept = kept.assign(**{n: v for n, v in defaults.items() if n in recent and n not in kept})
    whole = pd.concat([kept.set_axis([STORED] * len(kept)), recent])
    whole = whole.astype({**stored.dtypes, **recent.dtypes})
    whole.attrs = recent.attrs
    return whole


def gap_notes(schema: Schema, stored: pd.DataFrame | None, recent: pd.DataFrame) -> list[str]:
    """No file can tell a quiet spell from exports that were missed, but last year is a guide."""
    if stored is None or recent["date"].isna().all():
        return []
    end, start, year = stored["date"].max(), recent["date"].min(), pd.DateOffset(years=1)
    usually_rows = stored["date"].between(end - year, start - year, "neither").any()
    if start - end <= _LONG_GAP or not usually_rows:
        return []
    return [
        Message(
            "The {name} data have no row between {end} and {start}. An export may be missing.",
            name=schema.name,
            end=end.date(),
            start=start.date(),
        )
    ]
