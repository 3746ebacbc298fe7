"""From a survey as it was read to labelled rows, and what its columns are."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

import pandas as pd

from culicast.containers import columns, folds, scorer
from culicast.containers.model import SURVEY
from culicast.containers.params import ContainerParams
from culicast.containers.unit_columns import unit_of_column, units_beside
from culicast.core.errors import InputError, some
from culicast.core.schema import Tables
from culicast.core.tables import DECIMAL, HEADERS, about
from culicast.core.units import UNITS

_SAMPLE_ROWS = 200
_PREDICTORS_OF_ANY_SURVEY = 100
_ROLES = {column.name for column in SURVEY.columns} - {"kind"}


def prepare(inputs: Tables, params: ContainerParams, through: date | None) -> Tables:
    """A survey has no dates, so `through` cuts nothing."""
    whole = inputs[SURVEY.name].reset_index(drop=True)
    stated, whole.attrs = whole.attrs, {}  # pandas would copy them at each step on each column
    survey = whole[whole["pupae"].notna()]
    if survey.empty:
        raise InputError("containers: the survey has no row where pupae is known; fill it in")
    if (width := len(set(survey) - _ROLES)) > max(_PREDICTORS_OF_ANY_SURVEY, len(survey)):
        raise InputError(
            f"containers: the survey has {width:,} predictors for {len(survey):,} rows with a "
            f"known result, and the limit is one for each row, or {_PREDICTORS_OF_ANY_SURVEY}. "
            "Remove columns, or check that a row is a container"
        )
    if columns.ends_with_totals(survey):
        raise InputError("containers: the survey's last row holds totals; remove it")
    truth = (survey["pupae"] > 0).astype(int)
    if truth.nunique() < 2:
        found = "no container" if not truth.any() else "every container"
        raise InputError(
            f"containers: the survey has only one class, since {found} of the {len(survey):,} with "
            "a known result has pupae. Training needs containers both with and without them"
        )
    variables, notes = _variables(survey, stated, params)
    if len(survey) < len(whole):
        notes.append(f"Rows whose pupae are unknown are left out: {len(whole) - len(survey):,}.")
    if not survey.filter(["group", "premise"]).notna().any(axis=None):
        notes.append(
            "There is no group or premise, so containers from one place may be on both sides of a "
            "fold, and the scores too good. Name the place with --column group=THEIRS."
        )

    # Under another prefix, since a survey's columns may have any name.
    given = survey[[name for name in survey if name not in _ROLES]].add_prefix(scorer.PREFIX)
    described = pd.DataFrame(variables)
    own = described[described["kind"] != "size"]
    values = read_values(given, own.assign(name=own["column"]))
    content = folds.content_keys(values)
    rows = pd.DataFrame(
        {
            "row": survey.index,
            "group": folds.groups_of(survey, content, truth),
            "content": content,
            "pupae": survey["pupae"].astype(float),
            "truth": truth,
        }
    )
    return {
        "rows": rows.join(given).reset_index(drop=True),
        "variables": described,
        "notes": pd.DataFrame({"note": pd.Series(notes, dtype="str")}),
    }


def _variables(
    survey: pd.DataFrame, stated: Mapping[Any, Any], params: ContainerParams
) -> tuple[list[columns.Variable], list[str]]:
    headers, units, mark = stated.get(HEADERS, {}), stated.get(UNITS, {}), stated.get(DECIMAL)
    distinct = survey.drop_duplicates()  # a survey pasted in twice still has its ids
    with about("containers:"):
        given = {name: headers.get(name, name) for name in distinct if name not in _ROLES}
        beside = units_beside((header, distinct[name]) for name, header in given.items())
        variables = [
            columns.describe(distinct[name], header, unit, mark, params.trusted)
            for name, header in given.items()
            for unit in [unit_of_column(header, units.get(name), beside.get(header, []))]
        ]
    left_out = some((f"{v['header']} ({v['left_out']})" for v in variables if v["left_out"]), 30)
    if all(variable["left_out"] for variable in variables):
        raise InputError(
            f"containers: no column is left to predict from{left_out and ', without '}{left_out}. "
            "Add a survey that describes each container, by its kind for example"
        )
    sizes, notes = columns.size_from_volume(variables, survey)
    if stray := some(_words_among_numbers(survey, variables), 30):
        notes.append(f"Words among numbers count as gaps: {stray}.")
    return [*sizes, *variables], [f"Left out: {left_out}."] * bool(left_out) + notes


def _words_among_numbers(survey: pd.DataFrame, variables: list[columns.Variable]) -> Iterator[str]:
    for variable in (each for each in variables if each["kind"] == "number"):
        cells = survey[variable["column"]]
        amounts, empty = scorer.read(cells, variable, variable["decimal"])
        if len(words := cells[pd.isna(amounts) & ~empty]):
            yield f"{len(words):,} in {variable['header']} (such as {words.iloc[0][:40]!r})"


def read_values(rows: pd.DataFrame, variables: pd.DataFrame) -> pd.DataFrame:
    """Floats and categories, by variable."""
    used = variables[variables["left_out"] == ""].to_dict("records")
    values = {
        v["name"]: scorer.read(rows[scorer.PREFIX + v["column"]], v, v["decimal"])[0] for v in used
    }
    return pd.DataFrame(values, rows.index)


def sample(tables: Tables) -> Tables:
    rows = tables["rows"]
    used = tables["variables"].query("left_out == ''")["column"].unique()
    return {"rows": rows[scorer.PREFIX + used].iloc[:: max(1, len(rows) // _SAMPLE_ROWS)]}


def replay(tables: Tables, params: ContainerParams) -> pd.DataFrame:
    """The stored scorer reads raw cells itself."""
    return tables["rows"]
