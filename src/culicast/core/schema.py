"""What an input must hold, and how one user's file spells it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import Field

from culicast.core.faults import Fault
from culicast.core.settings import Settings

Tables = Mapping[str, pd.DataFrame]
Kind = Literal["text", "word", "number", "integer", "count", "date", "flag"]
FOLDERS = "folders"  # in the attrs of a table that lists files: where they are stored, then staged


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "text"
    required: bool = False  # the file must have the column
    blanks: bool = True  # its cells may be empty
    low: float | date | None = None
    high: float | None = None
    past: bool = False  # no date after today
    not_before: str | None = None  # another date column
    words: Mapping[str, str] = field(default_factory=dict)  # for "word": spelling -> meaning
    default: float | bool | None = None  # what every row has, if the file lacks the column
    # Whether a column of another name, given with its cells, may be this one.
    resembled_by: Callable[[str, pd.Series], bool] | None = None
    private: bool = False  # no message quotes its cells


def required(name: str, kind: Kind = "text") -> Column:
    return Column(name, kind, required=True, blanks=False)


@dataclass(frozen=True)
class Rule:
    """An upper limit on something measured of each row."""

    name: str
    measure: Callable[[pd.DataFrame], pd.Series]
    limit: float
    problem: str  # what a breach means, and the remedy
    fatal: bool = True  # or only worth a warning


@dataclass(frozen=True)
class Order:
    """What a `Collector` is asked to gather, and where it may write."""

    folder: Path | None  # the user's files
    services: Sequence[str]
    since: date | None
    areas: pd.DataFrame | None
    earlier: pd.DataFrame | None  # the last good list, whose files need not be made again
    same_source: bool  # if so, what has left the source stays in the list
    stored: Path  # the last good files; never written to
    staging: Path  # for new files and work in progress; emptied once they are stored
    listing: pd.DataFrame | None = None  # the user's table, for a collector that is `listed`


@dataclass(frozen=True)
class Collector:
    """Turns a source of many files into our own, and a table with one row for each.

    A row has `file`, a name that changes when the content does, and `source`, for messages.

    If it is `listed`, the source is a table whose first column names the files. That table comes
    back with `file` and other columns added; rows may share a `file`, and need no `source`.
    """

    collect: Callable[[Order], tuple[pd.DataFrame, list[str]]]  # the table, and warnings
    services: tuple[str, ...] = ()
    listed: bool = False


@dataclass(frozen=True)
class Schema:
    name: str
    columns: tuple[Column, ...]
    # The pattern for unlisted columns; None leaves them out. If it is required, one must be there.
    others: Column | None = None
    either: tuple[tuple[str, ...], ...] = ()  # one of these sets of columns must be whole
    unique: tuple[str, ...] = ()
    polygons: bool = False
    open_ended: bool = False  # it lists events, so a user may say up to when it is complete
    # Adds or respells the `area` column, given the areas. Inputs that have it need `areas`.
    locate: Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame] | None = None
    collector: Collector | None = None  # for an input that is not one table
    rules: tuple[Rule, ...] = ()
    # Finds the cells that can be read, but cannot be true.
    implausible: Callable[[pd.DataFrame], Sequence[Fault]] | None = None
    # Empties the cells that could identify a person, once they have served to locate the row.
    anonymise: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    # For the comparison with stored data: the columns by which a row is known again (by default,
    # `unique`), those whose values must not vanish, and which rows are positive.
    identity: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    positive: Callable[[pd.DataFrame], pd.Series] | None = None

    @property
    def can_roll(self) -> bool:
        """Whether a source may hold only its recent rows."""
        dated = any(column.name == "date" and column.required for column in self.columns)
        return dated and self.collector is None

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name == name), self.others)


class Spelling(Settings):
    """The user's answers to what a file cannot say for itself."""

    columns: dict[str, str] = Field(default_factory=dict)  # ours -> theirs
    values: dict[str, dict[str, str]] = Field(default_factory=dict)  # by column: theirs -> ours
    ignore: tuple[str, ...] = ()
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    timezone: str = "UTC"  # whose days count, where a time states its own zone
