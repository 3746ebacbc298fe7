"""The unit of a column of numbers, and the column in another unit."""

import json

import numpy as np
import pandas as pd

from culicast.containers import scorer
from culicast.core.errors import InputError
from culicast.core.units import conversion, conversions_to, is_known, is_measure, unit_after_number


def units_after(text: pd.Series, header: str) -> tuple[pd.Series, pd.Series]:
    """Each number's digits and its unit, or ''. Text with any other word has no digits."""
    digits, words = scorer.without_units(text)
    known = {word: unit_after_number(word, header) or "" for word in words.unique() if word}
    units = words.map(known | {"": ""}).astype("str")
    return digits.where((words == "") | (units != ""), ""), units


def unit_of(stated: str | None, units: pd.Series) -> str:
    """The known one that is stated for the whole column, or else the smallest in its cells."""
    found = sorted(set(units.unique()) - {""})
    if not found or is_known(stated or ""):
        return stated or ""
    return min(found, key=lambda unit: conversion(unit, found[0]) or (1, 0))


def checked_unit(text: pd.Series, header: str, stated: str | None) -> str:
    """As `unit_of`, if every number among these distinct cells can be given in it."""
    digits, units = units_after(text, header)
    unit, given = unit_of(stated, units), units != ""
    if not given.any():
        return unit
    for other in units[given].unique():
        if conversion(other, unit) is None:
            raise InputError(
                f"{header} has {text[units == other].iloc[0]!r}, which cannot be given in {unit}; "
                "correct it"
            )
    bare = text[~given & (np.nan_to_num(scorer.numbers(digits, ".")) != 0)]
    if unit != stated and len(bare):
        raise InputError(
            f"{header} has {bare.iloc[0]!r} beside {text[given].iloc[0]!r}, so its unit is in "
            f"doubt; put it in the column's name, as in '{header} ({unit})'"
        )
    return unit


def reading_in(unit: str) -> dict[str, str]:
    """What the scorer needs to read cells such as `2 L` in this unit. It is text, for Parquet."""
    return {"unit": unit, "conversions": json.dumps(conversions_to(unit) if unit else [])}


def converted(
    cells: pd.Series, stated: str | None, variable: scorer.Record, mark: str | None
) -> pd.Series:
    """A table's column in the unit that the model learned."""
    header, learned = str(cells.name), variable["unit"]
    unit = checked_unit(scorer.spellings(cells)[1], header, stated)
    # Beside a name such as `shade`, words in brackets are hardly a unit.
    if not unit or not (learned or is_known(unit) or is_measure(header)):
        return cells
    if not learned:
        raise InputError(
            f"{header} is in {unit}, and the model's survey gave no unit for {variable['header']}. "
            f"If that was in {unit} too, take the unit out of this table; else state the survey's "
            "in its column's name, and train again"
        )
    if (rule := conversion(unit, learned)) is None:
        raise InputError(
            f"{header} is in {unit}, which cannot be given in {learned}, as the model's "
            f"{variable['header']} is; convert it, and state that unit in its name"
        )
    amounts, _ = scorer.read(cells, {**variable, **reading_in(unit)}, mark)
    # Words stay, to be counted as unseen.
    return cells.astype(object).mask(~np.isnan(amounts), scorer.in_unit(amounts, *rule))
