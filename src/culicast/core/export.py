"""Writing tables that people open in a spreadsheet."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from culicast.core.files import staged

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    write_csv_parts(path, [table])


def write_csv_parts(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """As `write_csv`, for a table that is never whole in memory."""
    with staged(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for number, part in enumerate(parts):
            safe = part.rename(columns=_as_text)
            for name in safe.select_dtypes(["object", "str"]):
                safe[name] = safe[name].map(_as_text)
            safe.to_csv(file, index=False, header=number == 0, lineterminator="\n")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
