"""Scores containers from a survey's raw columns.

This file is stored with each model version and runs without Culicast, so it imports none of it.
Training reads cells and predicts through the same functions. Its words and numbers are those of
`core.cells`, and a test holds the two together.

A value becomes a position: a category's place among the known ones, or a number's place between
quantiles. Each member of the model has a table for each variable, with a line for each position,
then one for an unseen category and one for a gap.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost

# The lifecycle's rows hold predictors under this prefix: a survey may have its own `end` or `fold`.
PREFIX = "given:"
SIZES = ("very small", "small", "medium", "big", "very big")
NO_VALUE = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nd", "n.d.", "-", "--"}
NO_VALUE |= {"n/d", "#n/d", "\u2013", "\u2014"}
YES = set("1 true t yes y si sim s vero verdadeiro pos positive positivo positiva".split())
NO = set("0 false f no n nao falso neg negative negativo negativa".split())
YES |= {"detected", "present", "presente", "rilevato", "detectado", "detectavel"}
YES |= {"reagente", "reactive", "positiv", "positif", "p"}
NO |= {"not_detected", "absent", "ausente", "assente"}
NO |= {"non_rilevato", "nao_detectado", "nao_detectavel", "no_detectado", "undetected"}
NO |= {"nao_reagente", "non_reactive", "negativ", "negatif"}
_WITH_POINT = r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?"
_WITH_COMMA = r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d{1,2})?"
_WITH_UNIT = r"^([+-]?[\d.,]+) ?(%|[a-df-z°][^\d]{0,20}[23]?)$"  # 1e3 has none
_ROWS_AT_ONCE = 50_000
_SUREST = 12.0  # in log-odds

Record = Mapping[str, Any]


def plain(text: object) -> str:
    letters = unicodedata.normalize("NFKD", str(text).casefold())
    kept = "".join(c for c in letters if unicodedata.category(c) not in ("Mn", "Cf"))
    return re.sub(r"(?<=\w)-(?=\w)|[\s_]+", "_", kept.strip())


def spellings(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's place among the distinct ones, and those as text. A gap is ''."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    text = pd.Series(distinct).astype("string").fillna("").str.normalize("NFKC").str.strip()
    return codes, text


def without_units(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Digits without spaces, and the word after them, or ''."""
    text = text.str.lower().str.replace("\u2212", "-")
    text = text.str.replace("[ '\u2019](\\d{3})", r"\1", regex=True).str.removesuffix("°")
    followed = text.str.fullmatch(_WITH_UNIT)
    if not followed.any():
        return text.str.rstrip(), pd.Series("", text.index, text.dtype)
    after = text.str.replace(_WITH_UNIT, r"\2", regex=True).where(followed, "")
    spelled = {word: re.sub("[_.]", "", plain(word)) for word in after.unique()}
    return text.str.replace(_WITH_UNIT, r"\1", regex=True).str.rstrip(), after.map(spelled)


def in_unit(amounts: np.ndarray, factor: Any, offset: Any) -> np.ndarray:
    """Rounded, so that 0.664 litres are the same 664 ml as in training."""
    return np.asarray(np.round(amounts * factor + offset, 9))


def _converted(amounts: np.ndarray, units: pd.Series, variable: Record) -> np.ndarray:
    """In the variable's unit. A number with any other word after it is NaN."""
    rules = json.loads(variable.get("conversions", "[]"))
    codes, distinct = pd.factorize(units)
    found = [
        next((rule for spelled, *rule in rules if re.fullmatch(spelled, unit)), [np.nan] * 2)
        for unit in distinct
    ]
    return np.where(units == "", amounts, in_unit(amounts, *np.reshape(found, (-1, 2))[codes].T))


def decimal_mark(text: pd.Series) -> str | None:
    """The mark of most values that can be read only one way."""
    points, commas = (text.str.fullmatch(pattern) for pattern in (_WITH_POINT, _WITH_COMMA))
    lead = int((commas & ~points).sum()) - int((points & ~commas).sum())
    return None if lead == 0 else "," if lead > 0 else "."


def numbers(text: pd.Series, mark: str) -> np.ndarray:
    """NaN for a word. `mark` settles only what can be read both ways, like 1,250."""
    points, commas = (text.str.fullmatch(pattern) for pattern in (_WITH_POINT, _WITH_COMMA))
    commas &= ~points | (mark == ",")
    as_comma = text.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
    bare = as_comma.where(commas, text.str.replace(",", "", regex=False))
    return np.asarray(bare.where(points | commas, "nan").astype(object).to_numpy(), float)


def words(text: pd.Series) -> pd.Series:
    """One spelling for each category. Readers of CSV turn the code 01 into 1 or 1.0."""
    whole = text.str.replace(r"^0*(\d+?)([.,]0*)?$", r"\1", regex=True).str.rstrip(".")
    return whole.map(plain).astype(object)


def read(cells: pd.Series, variable: Record, mark: str | None = None) -> tuple[Any, np.ndarray]:
    """A variable's values, as floats or as a Categorical, and which cells were empty."""
    codes, text = spellings(cells)
    empty = text.str.lower().isin(NO_VALUE).to_numpy(bool)
    if variable["kind"] in ("category", "flag"):
        names = words(text)
        if variable["kind"] == "flag":
            names = names.mask(names.isin(YES), "yes").mask(names.isin(NO), "no")
        return pd.Categorical(names.mask(empty))[codes], empty[codes]
    typed = pd.Series(pd.factorize(cells, use_na_sentinel=False)[1])
    if str(typed.dtype).lower() == "float32":  # widened, its 7.2 would fall short of ours
        amounts = numbers(text, ".")
    elif pd.api.types.is_numeric_dtype(typed):
        amounts = typed.to_numpy(float, na_value=np.nan)
    else:  # a spreadsheet's column can hold both numbers and text
        real = np.array([isinstance(cell, float) for cell in typed], bool)
        digits, units = without_units(text)
        amounts = numbers(digits, mark or decimal_mark(digits[~real]) or variable["decimal"])
        amounts = _converted(amounts, units, variable)
        amounts[real] = typed[real].to_numpy(float)
    amounts = np.where(np.isfinite(amounts), amounts, np.nan)[codes]
    if variable["kind"] == "size":
        return size_classes(amounts * variable["millilitres"]), empty[codes]
    return amounts, empty[codes]


def size_classes(millilitres: np.ndarray) -> pd.Categorical:
    """The paper's: under 250 ml, then up to and including 1 l, 25 l and 1,000 l."""
    classes = (millilitres >= 250) + np.searchsorted([1e3, 25e3, 1e6], millilitres)
    return pd.Categorical.from_codes(np.where(millilitres >= 0, classes, -1), SIZES)


def positions(values: pd.Series, coding: Record) -> np.ndarray:
    """With n levels or knots, n is an unseen category and n + 1 a gap."""
    if "levels" in coding:
        size = len(coding["levels"])
        found = pd.Index(coding["levels"], dtype=object).get_indexer(values.cat.categories)
        places = np.append(np.where(found < 0, size, found), size + 1)
        return np.asarray(places[values.cat.codes], float)
    size = len(coding["knots"])
    return np.where(values.isna(), size + 1, np.interp(values, coding["knots"], np.arange(size)))


def look_up(table: Any, places: np.ndarray) -> np.ndarray:
    """The table's lines at these positions, interpolated between two."""
    lines, below, above = np.asarray(table, float), np.floor(places), np.ceil(places)
    share = (places - below)[:, None]
    return np.asarray(lines[below.astype(int)] * (1 - share) + lines[above.astype(int)] * share)


def chance(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def member_log_odds(member: Record, places: Mapping[str, np.ndarray]) -> np.ndarray:
    parts = (look_up(table, places[name]) for name, table in member["tables"].items())
    if "trees" in member:
        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(member["trees"], "utf-8"))
        total = booster.inplace_predict(np.hstack(list(parts)), predict_type="margin")
    else:
        total = sum(parts, np.asarray(member["bias"], float))
        if "output" in member:
            total = chance(total) @ np.asarray(member["output"]) + member["output_bias"]
    return np.clip(np.asarray(total, float).ravel(), -_SUREST, _SUREST)


def probability(model: Record, values: pd.DataFrame) -> np.ndarray:
    log_odds = np.full(len(values), float(model["intercept"]))
    for start in range(0, len(values), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        places = {n: positions(values[n].iloc[rows], c) for n, c in model["codings"].items()}
        for member in model["members"]:
            log_odds[rows] += member["share"] * member_log_odds(member, places)
    return chance(log_odds)


def _cells(survey: pd.DataFrame, variable: Record) -> pd.Series:
    names = [plain(name) for name in survey.columns]
    for name in (PREFIX + variable["column"], plain(variable["header"]), variable["column"]):
        if name in names:
            return survey.iloc[:, names.index(name)]
    raise ValueError(f"The model needs the column {variable['header']!r}; its cells may be empty")


def score(model: Record, survey: pd.DataFrame) -> pd.DataFrame:
    """`unseen` and `empty` count each row's cells. A word among numbers is unseen."""
    values, unseen, empty = {}, {}, {}
    for name, coding in model["codings"].items():
        variable = model["variables"][name]
        found, gaps = read(_cells(survey, variable), variable, survey.attrs.get("decimal"))
        values[name] = pd.Series(found)
        open_ended = variable["kind"] in ("category", "flag")
        known = values[name].isin(coding["levels"]) if open_ended else values[name].notna()
        # By column, since a volume gives two variables.
        unseen[variable["column"]], empty[variable["column"]] = ~known.to_numpy() & ~gaps, gaps
    chances = probability(model, pd.DataFrame(values))
    return pd.DataFrame(
        {
            "probability": chances,
            "treat": chances >= model["threshold"],
            "unseen": sum(unseen.values()),
            "empty": sum(empty.values()),
        },
        index=survey.index,
    )


def load(folder: Path) -> Callable[[Any], pd.DataFrame]:
    model = json.loads((folder / "model.json").read_bytes())
    return lambda given: score(
        model, given if isinstance(given, pd.DataFrame) else pd.DataFrame(given)
    )
