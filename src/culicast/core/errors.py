"""Errors meant for users. Each names the place and the remedy, and carries an exit status."""

from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any


class CulicastError(Exception):
    exit_status = 1


class InputError(CulicastError):
    """Bad input or usage."""

    exit_status = 2


class NotReadyError(InputError):
    """The inputs are sound, but do not serve this model now. Other models go on without it."""


class RefusedError(CulicastError):
    """The gate, a lock or the comparison with stored data said no."""

    exit_status = 3


class UnreachableError(CulicastError):
    """A service did not answer; trying again may work."""


def packed(error: CulicastError) -> dict[str, Any]:
    """As JSON, for another process."""
    kind = next(each for each in type(error).__mro__ if each.__module__ == __name__)
    return {"kind": kind.__name__, "error": str(error)}


def unpacked(note: Mapping[str, Any]) -> CulicastError:
    return globals()[note["kind"]](note["error"])


def some(items: Iterable[object], most: int = 5) -> str:
    """List the first few items and count the rest."""
    listed = list(items)
    shown = ", ".join(str(item) for item in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def name_rows(rows: Collection[object], values: Iterable[object] | None = None) -> str:
    """Give 'row 4' or 'rows 4, 9', with each row's value where there is one."""
    named = [str(row) for row in islice(rows, 5)]
    if values is not None:
        named = [f"{row} ({str(value)[:40]!r})" for row, value in zip(named, values, strict=False)]
    more = f" and {len(rows) - len(named):,} more" if len(rows) > len(named) else ""
    return f"{'row' if len(named) == 1 else 'rows'} {', '.join(named)}{more}"
