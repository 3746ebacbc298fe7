"""Adding the chance of pupae to a user's own table."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from culicast.containers import measures, scorer
from culicast.containers.columns import Variable, ends_with_totals, stored_variables
from culicast.containers.model import SURVEY
from culicast.containers.unit_columns import unit_of_column, units_beside
from culicast.core.cells import AMBIGUOUS_MARK, may_be_thousands
from culicast.core.errors import InputError, name_rows
from culicast.core.export import write_sheet
from culicast.core.outputs import Outputs, check_not_input
from culicast.core.schema import Column, Schema, Spelling
from culicast.core.tables import DECIMAL, about, match_columns, read_cells, with_decimal
from culicast.core.units import UNITS, unit_in, unit_named


def variables_with_units(
    weights: Path, training: Callable[[], pd.DataFrame]
) -> dict[str, Variable]:
    """Where a version has no record of a unit, the name or the cells that it learned from tell."""
    variables = stored_variables(weights)
    for column, variable in variables.items():
        if "unit" not in variable and variable["kind"] == "number":
            text, header = (
                scorer.spellings(training()[scorer.PREFIX + column])[1],
                variable["header"],
            )
            variable["unit"] = measures.unit_of(
                unit_of_column(header, None, []), measures.units_after(text, header)[1]
            )
    return variables


def score_table(
    source: Path,
    out: Path,
    spelling: Spelling,
    variables: Mapping[str, Variable],
    predict: Callable[[pd.DataFrame], pd.DataFrame],
    outputs: Outputs,
) -> dict[str, Any]:
    check_not_input(out, [source])
    headers = {column: variable["header"] for column, variable in variables.items()}
    with about(str(source)):
        names = [*headers, *headers.values(), *spelling.columns.values()]
        cells = read_cells(source, names, spelling.sheet)
        units = cells.attrs.pop(UNITS, {})
        places = _places(list(cells.columns), headers, spelling)
        if cells.empty:
            raise InputError("has no rows")
        # Among the model's own columns, a lone "total" may be a category.
        if ends_with_totals(cells.iloc[:, sorted({*range(cells.shape[1])} - {*places.values()})]):
            raise InputError("ends with a row of totals; remove it")
        mark = with_decimal(spelling, cells).decimal
        beside = units_beside(cells.items())
        given = pd.DataFrame(
            {
                scorer.PREFIX + name: _for_model(
                    cells.iloc[:, at], units, beside, variables[name], mark
                )
                for name, at in places.items()
            }
        )
    given.attrs[DECIMAL] = mark
    scores = predict(given)
    # Without its row of units, the result would pass for a table in the model's.
    named = {
        header: f"{header} ({unit})"
        for name, at in places.items()
        if (unit := unit_named(units.get(header := cells.columns[at], "")))
        and not unit_in(header)
        and unit != variables[name].get("unit")
    }
    written = _as_written(cells).rename(columns=named)
    with outputs.staged(out) as draft:
        write_sheet(draft, written.assign(probability=scores["probability"]))
    return {
        "rows": len(scores),
        "to_treat": int(scores["treat"].sum()),
        "unseen_categories": int(scores["unseen"].sum()),
        "empty_cells": int(scores["empty"].sum()),
        "out": str(out),
    }


def _for_model(
    cells: pd.Series,
    units: Mapping[str, str],
    beside: Mapping[str, list[str]],
    variable: Variable,
    mark: str | None,
) -> pd.Series:
    if mark is None:
        _check_marks(cells)
    if variable["kind"] != "number":
        return cells
    header = str(cells.name)
    stated = unit_of_column(header, units.get(header), beside.get(header, []))
    return measures.converted(cells, stated, variable, mark)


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
