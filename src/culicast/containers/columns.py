"""What each of a survey's columns is: a number, a category, or nothing to learn from.

No label is read here, so deciding on the whole table tells the model nothing of a test fold.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from culicast.containers import measures, scorer
from culicast.core.cells import is_total, may_be_thousands
from culicast.core.errors import InputError
from culicast.core.files import read_json
from culicast.core.units import conversion

Variable = dict[str, Any]

_ID_WORDS = {"id", "uuid", "guid", "index", "unnamed:", "row", "serial"}
_VOLUME_WORDS = {"volume", "vol", "capacity", "capacidade", "capacita"}
_SIZE_WORDS = {"size", "tamanho"}
DATE = r"(\d{4}-\d\d-\d\d|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4})([T ].*)?"
_FEW = 30  # values; an "id" with no more is a category's code
_MANY = 200
_FEWEST_IDS = 8
_ID = "an id, or free text"


def describe(
    cells: pd.Series, header: str, stated: str | None, mark: str | None, trusted: Collection[str]
) -> Variable:
    """Its `kind` is number, flag or category, or it has a reason to be `left_out`.

    `stated` is the unit that the survey gives for the whole column.
    """
    column = str(cells.name)
    codes, text = scorer.spellings(cells)
    filled = ~text.str.lower().isin(scorer.NO_VALUE).to_numpy(bool)
    counts, text = np.bincount(codes)[filled], text[filled]
    digits, _ = measures.units_after(text, header)
    decimal = mark or scorer.decimal_mark(digits)
    amounts = scorer.numbers(digits, decimal or ".")
    numeric = ~np.isnan(amounts)
    # A few numbers among many names are codes, unless the names are stray.
    least = 0.5 if numeric.sum() > (~numeric).sum() else 0.8 if numeric.sum() > 1 else np.inf
    is_number = counts[numeric].sum() >= least * max(1, counts.sum())
    variable: Variable = {
        "name": header,
        "column": column,
        "header": header,
        "decimal": decimal or ".",
        "millilitres": 0.0,
        **measures.reading_in(""),
    }

    reason = None
    if len(text) + (not filled.all()) < 2:
        reason = "the same in every row"
    elif not is_trusted(variable, trusted):
        reason = _objection(header, text, counts, amounts[numeric] if is_number else None)
    if reason:
        return variable | {"kind": "none", "left_out": reason}
    if len(text) <= _FEW and _is_flag(set(scorer.words(text))):
        kind = "flag"
    elif is_number and column != "kind" and not _is_named_id(header):
        kind = "number"
        # Three decimals after a point are ordinary, but 1.000 beside a bare 250 is not.
        grouped = (
            r"[1-9]\d{0,2}(,\d{3}|\.\d\d0)" if digits.str.isdigit().any() else r"[1-9]\d*,\d{3}"
        )
        doubtful = text[digits.str.fullmatch(f"[+-]?{grouped}") | may_be_thousands(digits)]
        if decimal is None and len(doubtful):
            raise InputError(
                f"{header} has {doubtful.iloc[0]!r}, which could have decimals or "
                "thousands; add the survey again with --decimal , or --decimal ."
            )
        variable |= measures.reading_in(measures.checked_unit(text, header, stated))
    else:
        kind = "category"
    return variable | {"kind": kind, "left_out": ""}


def is_trusted(variable: scorer.Record, trusted: Collection[str]) -> bool:
    """A kind is always seen before the search."""
    names = {variable["column"], scorer.plain(variable["header"])}
    return not names.isdisjoint(["kind", *map(scorer.plain, trusted)])


def stored_variables(weights: Path) -> dict[str, Variable]:
    """The columns that a version reads, by our names for them. A size stands as its volume."""
    return {
        each["column"]: each | {"kind": "number"} if each["kind"] == "size" else each
        for each in read_json(weights / "model.json")["variables"].values()
    }


def ends_with_totals(table: pd.DataFrame) -> bool:
    """Elsewhere, "total" may be an answer, as to how much sun a container gets."""
    return any(
        is_total(last) and (cells == last).sum() == 1
        for _, cells in table.items()
        for last in cells.tail(1)
    )


def name_words(header: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header)
    return re.findall(r"[^\W_]+:?", scorer.plain(spaced))


def _is_named_id(header: str) -> bool:
    parts = name_words(header)
    # A "rain index" is a measure.
    return bool(_ID_WORDS.intersection(parts) - ({"index", "row"} if len(parts) > 1 else set()))


def _is_volume(header: str) -> bool:
    return bool(_VOLUME_WORDS.intersection(name_words(header)))


def _is_flag(names: set[str]) -> bool:
    """Yes and no, beside at most one other answer, such as "partly"."""
    others = names - scorer.YES - scorer.NO
    both = names & scorer.YES and names & scorer.NO
    return not others or bool(both and len(others) == 1 and not others.pop()[0].isdigit())


def _objection(
    header: str, text: pd.Series, counts: np.ndarray, amounts: np.ndarray | None
) -> str | None:
    distinct, rows = len(text), counts.sum()
    if "larva" in scorer.plain(header):
        return "larvae are found by the same inspection"
    if counts[text.str.fullmatch(DATE).to_numpy(bool)].sum() > rows / 2:
        return "a date"
    if distinct <= _FEW:
        is_id = distinct == rows >= _FEWEST_IDS and (amounts is None or _is_named_id(header))
        return _ID if is_id else None
    if amounts is None:
        is_id = distinct > rows / 2 or (distinct > _MANY and distinct > rows / 10)
    else:
        # Serial numbers are close together, and codes are all of one length.
        low, high = amounts.min(), amounts.max()
        alike = high - low < 2 * distinct or (low >= 1e4 and high < 10 * low)
        is_id = distinct > 0.95 * rows and alike and not (amounts % 1).any()
        is_id = is_id and not _is_volume(header)
    return _ID if is_id or _is_named_id(header) else None


def size_from_volume(
    variables: list[Variable], survey: pd.DataFrame
) -> tuple[list[Variable], list[str]]:
    """The paper's size classes, if the survey has a volume and no size; and what to tell users."""
    used = {v["header"]: v for v in variables if not v["left_out"]}
    if any(_SIZE_WORDS.intersection(name_words(header)) for header in used):
        return [], []
    for header, volume in used.items():
        if volume["kind"] == "number" and _is_volume(header):
            unit, notes = volume["unit"], []
            if not unit:
                amounts, _ = scorer.read(survey[volume["column"]], volume)
                unit, words = ("ml", "ml") if np.nanmedian(amounts) >= 200 else ("l", "litres")
                notes = [
                    f"For size classes, {header} is taken to be in {words}. If it is not, end the "
                    "column's name with _ml or _l."
                ]
            if rule := conversion(unit, "ml"):
                size = {"name": f"size (from {header})", "kind": "size", "millilitres": rule[0]}
                return [volume | size], notes
    return [], []
