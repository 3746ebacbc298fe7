"""One suite for each input: the rules of its schema, and the comparison with what is stored."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pandas as pd

from culicast.core.cells import as_text
from culicast.core.errors import RefusedError, some
from culicast.core.faults import Fault, TableError, described, first_causes, in_rows
from culicast.core.files import digest, read_json, write_json
from culicast.core.schema import Column, Schema
from culicast.core.tables import without_positions
from culicast.lifecycle.inputs import findings
from culicast.lifecycle.inputs.comparison import Loss
from culicast.lifecycle.inputs.suites import Check, run_suite
from culicast.lifecycle.storage import content_hash
from culicast.lifecycle.workspace import Workspace

# Measures beside the table's own columns, whose names have no spaces.
_UNSOUND, _OTHERS = "unreadable or implausible", "unlisted columns"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    """A source as it was read, which is to replace the stored data."""

    label: str
    table: pd.DataFrame  # indexed by the rows' numbers in the source
    faults: Sequence[Fault] = ()  # of the cells that could not be read
    losses: Sequence[Loss] = ()


def validate(
    workspace: Workspace,
    schema: Schema,
    candidate: Candidate,
    areas: pd.DataFrame | None,
    force: bool = False,
) -> list[str]:
    """Record the findings, and raise for any fault or loss. Returns warnings."""
    name, label, table = schema.name, candidate.label, candidate.table
    faults = [*candidate.faults, *(schema.implausible(table) if schema.implausible else ())]
    measures = _measures(schema, table, faults)
    checks = list(_checks(schema, table, areas))
    # Importing the library takes seconds, so a table that has passed is not checked again.
    passed = findings.findings_file(workspace, name).with_suffix(".passed.json")
    subject = digest(
        label,
        content_hash(table),
        content_hash(measures),
        [vars(each) for each in (*checks, *(loss for loss in candidate.losses if loss.count))],
    )
    if not faults and passed.exists() and (known := read_json(passed))["subject"] == subject:
        findings.record(workspace, name, label, **known["found"])
        return list(known["found"]["warnings"])

    log.info("Validating %s", name)
    suite = [*checks, *map(_within_tolerance, candidate.losses)]
    checked = {check.arguments.get("column") for check in checks} | {c.name for c in schema.columns}
    cells = pd.DataFrame(table[[name for name in table if name in checked or name == "source"]])
    cells.attrs = {}
    cells = cells.assign(
        **measures, **{each.name: np.int32(each.count) for each in candidate.losses}
    )
    private = any(column.private for column in schema.columns)
    failed, page = run_suite(workspace, name, cells, suite, private)

    doubts, lost = list[Fault](), list[Fault]()
    for number, rows in failed.items():
        if number >= len(checks):
            lost.append(Fault(suite[number].problem))
        elif checks[number].problem != _UNSOUND:
            found = _fault(checks[number], cells.iloc[rows], schema)
            (faults if checks[number].fatal else doubts).append(found)
    faults = without_positions(first_causes(faults), schema)
    if not faults and (force or not lost):  # whatever is accepted is still named
        doubts += [Fault(loss.problem) for loss in candidate.losses if loss.count]
    warnings = described(doubts, label)
    summary: dict[str, Any] = {
        "rows": len(table),
        "checks": len(suite),
        "warnings": warnings,
        "page": page,
    }
    passed.unlink(missing_ok=True)
    if faults:  # they would also count as losses
        findings.record(workspace, name, label, faults, **summary)
        raise TableError(faults, table, label)
    if lost and not force:
        problems = [*described(lost, label), _remedy(schema)]
        findings.record(workspace, name, label, **summary, problems=problems)
        raise RefusedError("\n".join(problems))
    findings.record(workspace, name, label, **summary)
    if not lost:
        write_json(passed, {"subject": subject, "found": summary})
    return warnings


def _measures(schema: Schema, table: pd.DataFrame, faults: Sequence[Fault]) -> pd.DataFrame:
    rows = [row for fault in faults for row in fault.cells.index]
    unsound = table.index.isin(rows) | any(fault.cells.empty for fault in faults)
    others = len(table.columns.difference([column.name for column in schema.columns]))
    measures = {rule.name: rule.measure(table).to_numpy() for rule in schema.rules}
    return pd.DataFrame(measures, table.index).assign(
        **{_UNSOUND: unsound.astype(np.int8), _OTHERS: np.int16(others)}
    )


def _within_tolerance(loss: Loss) -> Check:
    limit = {"column": loss.name, "max_value": loss.tolerance}
    return Check("ExpectColumnMaxToBeBetween", limit, loss.problem)


def _remedy(schema: Schema) -> str:
    rolling = ", or with --rolling if it holds only recent rows" * schema.can_roll
    return (
        f"The stored {schema.name} are unchanged. Export the source again or, if it is right, "
        f"`culicast add` it with --force{rolling}"
    )


def _checks(schema: Schema, table: pd.DataFrame, areas: pd.DataFrame | None) -> Iterator[Check]:
    # Every other expectation passes on an empty table.
    yield Check("ExpectTableRowCountToBeBetween", {"min_value": 1}, "has no rows")
    if table.empty:
        return
    if schema.others is not None and schema.others.required:
        some_other = {"column": _OTHERS, "min_value": 1}
        yield Check("ExpectColumnMaxToBeBetween", some_other, f"has no {schema.others.name} column")
    yield Check("ExpectColumnValuesToBeBetween", {"column": _UNSOUND, "max_value": 0}, _UNSOUND)
    for name in table.columns:
        if (column := schema.column(name)) is not None:
            yield from _column_checks(name, column)
    for rule in schema.rules:
        limit = {"column": rule.name, "max_value": rule.limit}
        yield Check("ExpectColumnValuesToBeBetween", limit, rule.problem, rule.fatal)
    repeated = f"the same {' and '.join(schema.unique)} comes more than once; keep one row"
    if len(schema.unique) == 1:
        yield Check("ExpectColumnValuesToBeUnique", {"column": schema.unique[0]}, repeated)
    elif schema.unique:
        yield Check(
            "ExpectCompoundColumnsToBeUnique", {"column_list": list(schema.unique)}, repeated
        )
    if schema.locate is not None and areas is not None:
        ids = sorted(areas["area"])
        yield Check(
            "ExpectColumnValuesToBeInSet",
            {"column": "area", "value_set": ids},
            f"area is not among the areas ({some(ids, 3)}); correct it, or add areas that have it",
        )


def _column_checks(name: str, column: Column) -> Iterator[Check]:
    on = {"column": name}
    if not column.blanks:
        yield Check(
            "ExpectColumnValuesToNotBeNull", on, f"{name} is empty; fill it in or remove the row"
        )
    elif column.required and column.name == name:
        problem = f"has no row where {name} is known; fill it in"
        some_filled = on | {"min_value": 0, "strict_min": True}
        yield Check("ExpectColumnProportionOfNonNullValuesToBeBetween", some_filled, problem)
    if column.words:
        allowed = sorted(set(column.words.values()))
        problem = (
            f"{name} must be one of {some(allowed, 10)}; say what another word means with "
            f"--value '{name}:WORD={allowed[0]}'"
        )
        yield Check("ExpectColumnValuesToBeInSet", on | {"value_set": allowed}, problem)
    low, high = column.low, date.today() if column.past else column.high
    if low is not None or high is not None:
        bounds = {
            key: datetime.combine(bound, time()) if isinstance(bound, date) else bound
            for key, bound in (("min_value", low), ("max_value", high))
        }
        span = " and ".join(
            f"{side} {bound}"
            for side, bound in (("at least", low), ("at most", high))
            if bound is not None
        )
        yield Check("ExpectColumnValuesToBeBetween", on | bounds, f"{name} must be {span}")
    if column.not_before is not None:
        yield Check(
            "ExpectColumnPairValuesAToBeGreaterThanB",
            {
                "column_A": name,
                "column_B": column.not_before,
                "or_equal": True,
                "ignore_row_if": "either_value_is_missing",
            },
            f"{name} is before {column.not_before}; correct one of them",
        )


def _fault(check: Check, rows: pd.DataFrame, schema: Schema) -> Fault:
    if rows.empty:
        return Fault(check.problem)
    if schema.collector is not None and not schema.collector.listed:  # users never see that list
        return Fault(check.problem, cells=rows["source"].drop_duplicates(), of_files=True)
    column = check.arguments.get("column")
    if column is None:
        return in_rows(rows.index, check.problem, check.arguments.get("column_A", ""))
    if schema.collector is not None and column in [rule.name for rule in schema.rules]:
        return Fault(check.problem, schema.columns[0].name, rows[schema.columns[0].name])
    return Fault(check.problem, column, rows[column].astype(object).map(_typed, na_action="ignore"))


def _typed(value: object) -> str:
    return f"{value:%Y-%m-%d}" if isinstance(value, date) else as_text(value)
