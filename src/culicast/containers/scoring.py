"""Adding the chance of pupae to a user's own table."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from culicast.containers import scorer
from culicast.containers.columns import ends_with_totals
from culicast.containers.model import SURVEY
from culicast.core.cells import AMBIGUOUS_MARK, may_be_thousands
from culicast.core.errors import InputError, name_rows
from culicast.core.export import write_csv
from culicast.core.schema import Column, Schema, Spelling
from culicast.core.tables import DECIMAL, about, match_columns, read_cells, with_decimal


def score_table(
    source: Path,
    out: Path,
    spelling: Spelling,
    headers: Mapping[str, str],
    predict: Callable[[pd.DataFrame], pd.DataFrame],
) -> dict[str, Any]:
    """`headers` has the model's columns, each with its name in the survey that it learned from."""
    if out.is_dir() or (out.exists() and source.exists() and out.samefile(source)):
        what = "a folder" if out.is_dir() else "the table to be scored"
        raise InputError(f"--out {out} is {what}; name a new file")
    with about(str(source)):
        names = [*headers, *headers.values(), *spelling.columns.values()]
        cells = read_cells(source, names, spelling.sheet)
        places = _places(list(cells.columns), headers, spelling)
        if cells.empty:
            raise InputError("has no rows")
        # Among the model's own columns, a lone "total" may be a category.
        if ends_with_totals(cells.iloc[:, sorted({*range(cells.shape[1])} - {*places.values()})]):
            raise InputError("ends with a row of totals; remove it")
        spelling = with_decimal(spelling, cells)
        if spelling.decimal is None:
            for at in places.values():
                _check_marks(cells.iloc[:, at])
    given = pd.DataFrame({scorer.PREFIX + name: cells.iloc[:, at] for name, at in places.items()})
    given.attrs[DECIMAL] = spelling.decimal
    scores = predict(given)
    write_csv(out, _as_written(cells).assign(probability=scores["probability"]))
    return {
        "rows": len(scores),
        "to_treat": int(scores["treat"].sum()),
        "unseen_categories": int(scores["unseen"].sum()),
        "empty_cells": int(scores["empty"].sum()),
        "out": str(out),
    }


def _check_marks(cells: pd.Series) -> None:
    """The scorer would go by the training survey's mark, and read 9.506 ml as less than ten."""
    typed = cells.dropna().drop_duplicates()
    typed = typed[typed.map(lambda cell: isinstance(cell, str)).astype(bool)].astype("str")
    if len(doubtful := typed[may_be_thousands(typed.str.strip())]):
        raise InputError(f"{name_rows(doubtful.index, doubtful)}: {cells.name} {AMBIGUOUS_MARK}")


def _places(header: list[str], headers: Mapping[str, str], spelling: Spelling) -> dict[str, int]:
    """A column goes by `--column`, or else by its name in training, or else by ours."""
    ours = {scorer.plain(theirs): name for name, theirs in headers.items()}
    present = set(map(scorer.plain, header))
    renamed = {name: theirs for name, theirs in headers.items() if scorer.plain(theirs) in present}
    unneeded = {column.name for column in SURVEY.columns} - headers.keys()
    for typed, theirs in spelling.columns.items():
        if typed not in unneeded:  # the options of `add` may be given again
            renamed[ours.get(scorer.plain(typed), scorer.plain(typed))] = theirs
    schema = Schema("containers", tuple(Column(name, required=True) for name in headers))
    return match_columns(header, schema, Spelling(columns=renamed))


def _as_written(cells: pd.DataFrame) -> pd.DataFrame:
    """A workbook holds the id 7 as 7.0."""
    kept = cells.copy(deep=False)
    for at, (_, column) in enumerate(cells.items()):
        if column.dtype == object:
            whole = [int(c) if isinstance(c, float) and c.is_integer() else c for c in column]
            kept.isetitem(at, pd.Series(whole, column.index, object))
    return kept
