"""Writing tables that people open in a spreadsheet."""

from pathlib import Path

import pandas as pd

from culicast.core.files import staged

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.rename(columns=_as_text)
    for name in safe.select_dtypes(["object", "str"]):
        safe[name] = safe[name].map(_as_text)
    with staged(path) as draft:
        safe.to_csv(draft, index=False, encoding="utf-8", lineterminator="\n")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
