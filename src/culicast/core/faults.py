"""What is wrong with a table, row by row, so that all of it can be told at once."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from culicast.core.errors import InputError, name_rows, some

_MOST_LINES = 20
_COORDINATE = re.compile(r"(?<!\d)(?<!\d\.)\d{1,3}([.,]\d{3,}(?!\d|\.\d)| ?[°º][^a-zA-Z,]*\d)")


@dataclass(frozen=True)
class Fault:
    problem: str  # what is wrong, and the remedy
    column: str = ""
    # The faulty cells by row number, None where no value is to be quoted; or files, if `of_files`.
    # Without any, the fault is the whole table's.
    cells: pd.Series = field(default_factory=lambda: pd.Series(dtype=object))
    of_files: bool = False

    def __str__(self) -> str:
        if self.cells.empty:
            return self.problem
        if self.of_files:
            return f"{some(self.cells.unique())}: {self.problem}"
        values = None if self.cells.isna().all() else self.cells
        return f"{name_rows(self.cells.index, values)}: {self.problem}"

    def about(self, label: str) -> str:
        return f"{label}{'' if self.cells.empty else ','} {self}" if label else str(self)


def in_rows(rows: Iterable[object], problem: str, column: str = "") -> Fault:
    """A fault that quotes no value."""
    return Fault(problem, column, pd.Series(None, pd.Index(rows), object))


class TableError(InputError):
    """`table` is what could be read, with its faulty cells empty."""

    def __init__(self, faults: Sequence[Fault], table: pd.DataFrame, label: str = "") -> None:
        super().__init__("\n".join(described(faults, label)))
        self.faults, self.table = faults, table

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)  # the table may name patients, so it stays in this process


def described(faults: Sequence[Fault], label: str) -> list[str]:
    lines = [fault.about(label) for fault in faults[:_MOST_LINES]]
    more = len(faults) - len(lines)
    return [*lines, f"And {more:,} more kinds of fault"] if more else lines


def despite_faults(read: Callable[[], pd.DataFrame], faults: list[Fault]) -> pd.DataFrame:
    """Go on with what could be read, and add the faults to the list."""
    try:
        return read()
    except TableError as error:
        faults += error.faults
        return error.table


def first_causes(faults: Iterable[Fault]) -> list[Fault]:
    """One fault for a cell: a date that cannot be read is not also an empty one."""
    kept, seen = [], dict[str, pd.Index]()
    for fault in faults:
        if fault.column and len(fault.cells):
            earlier = seen.get(fault.column, fault.cells.index[:0])
            seen[fault.column] = earlier.append(fault.cells.index)
            fault = replace(fault, cells=fault.cells[~fault.cells.index.isin(earlier)])
            if fault.cells.empty:
                continue
        kept.append(fault)
    return kept


def without_coordinates(text: str) -> str:
    """A position can land in any column, or in the header, as when a cell is missing."""
    return _COORDINATE.sub("***", text)


def listed(faults: Sequence[Fault]) -> pd.DataFrame:
    """`row`, `column`, `value` and `cause` of every faulty cell, in the file's order."""
    lines = [
        (row, fault.column, value, fault.problem)
        for fault in faults
        for row, value in (fault.cells.items() if len(fault.cells) else [(None, None)])
        for row in [None if fault.of_files else row]
    ]
    table = pd.DataFrame(lines, columns=["row", "column", "value", "cause"], dtype=object)
    table = table.sort_values(
        "row", key=lambda rows: pd.to_numeric(rows, "coerce").fillna(0), kind="stable"
    )
    return table.astype("str").fillna("")
