"""Sources that hold only recent rows, whose history is what has been stored."""

import pandas as pd

from culicast.core.schema import Schema

STORED = "stored"  # in place of a row's number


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
