"""Any table of grades and predictions, in the form that `summarise` and `evaluate` take."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from culicast.core.errors import InputError, name_rows
from culicast.core.schema import Column, Schema, Spelling
from culicast.core.tables import about, read_table
from culicast.facade.evaluation.labels import describe
from culicast.facade.evaluation.raters import majority
from culicast.facade.grades import BEST, CHANCES, POOR, WORST

_TEXTS = ("fold", "group", "building", "source", "image", "rater")
_GRADED = Schema(
    "grades",
    (
        Column("grade", "integer"),
        Column("truth", "integer"),
        Column("prediction", "number", required=True),
        Column("baseline", "number"),
        *(Column(name, "number") for name in CHANCES[:POOR]),
        *map(Column, _TEXTS),
    ),
    either=(("grade",), ("truth",)),
)
_MOST_FOLDS = 1_000


def read_graded(path: Path, spelling: Spelling) -> tuple[pd.DataFrame, dict[str, Any]]:
    """One row per photo, and the details: also `left_out`, the number of rows by cause."""
    table = read_table(path, _GRADED, spelling)
    with about(str(path)):
        table["grade"] = _true_grades(table, spelling)
        table[list(_TEXTS)] = table.reindex(columns=_TEXTS).astype("str")
        check_grades(table)
        check_chances(table)
        own_baseline = "baseline" in table and table["baseline"].notna().any()
        answers = ["prediction", "baseline"] if own_baseline else ["prediction"]
        rounded = int((table[answers] % 1 > 0).sum(axis=None))
        table[answers] = _nearest(table[answers])

        table["photo"] = _photos(table)
        table = table.assign(**{name: _one_each(table, name) for name in answers})
        ratings, left_out = table, {}
        for name in ("grade", *answers):  # model and baseline are compared on the same photos
            left_out[f"no {name}"] = int(ratings[name].isna().sum())
            ratings = ratings.dropna(subset=name)
        rows = ratings.drop_duplicates("photo")
        rows = rows.assign(truth=rows["photo"].map(majority(ratings)))
        if rows["truth"].isna().all():
            wanted = " with its ".join(answers)
            raise InputError(f"has no photo with both a {wanted} and a grade that is not tied")
        if rows["fold"].nunique() > _MOST_FOLDS:
            raise InputError(f"has over {_MOST_FOLDS:,} folds; leave them out with --ignore fold")

    if not own_baseline:
        rows["baseline"] = rows["truth"].quantile(interpolation="lower")
    labels = describe(rows, ratings)
    counts = {
        **{f"Rows left out for having {cause}": count for cause, count in left_out.items()},
        "Photos left out because their raters tied": labels["ties"],
        "Predictions rounded to the nearest grade, with halves going up": rounded,
    }
    column = spelling.columns.get("baseline", "baseline")
    baseline = f"own column named {column}" if own_baseline else "median grade"
    details = {
        "baseline": f"the table's {baseline}",
        "labels": labels,
        "left_out": left_out,
        "notes": [f"{what}: {count:,}." for what, count in counts.items() if count],
        "method": f"The predictions are those of {path.name}, and the baseline is its {baseline}. "
        "The figures hold only if the model did not learn from these photos.",
    }
    rows = rows.assign(fold=rows["fold"].fillna("not given"), group=_groups(rows))
    return rows.dropna(subset="truth"), details


def check_grades(table: pd.DataFrame) -> None:
    """Refuse grades off the scale, in whichever columns there are."""
    for name, values in table.filter(["grade", "prediction", "baseline"]).items():
        if len(off := values[(_nearest(values) < WORST) | (_nearest(values) > BEST)]):
            raise InputError(
                f"{name_rows(off.index, off.map('{:g}'.format))}: {name} must be from {WORST} "
                f"(worst) to {BEST}; correct it, or leave it empty"
            )


def check_chances(table: pd.DataFrame) -> None:
    chances = table.filter(CHANCES[:POOR])
    # Chances rounded to two places can add up to a little over 1.
    if (off := (chances < 0).any(axis=1) | (chances.sum(axis=1) > 1.02)).any():
        raise InputError(
            f"{name_rows(table.index[off])}: {' and '.join(chances)} must be chances that add up "
            "to 1 at most; correct them, or leave them out with --ignore"
        )


def _nearest(values: Any) -> Any:
    return np.floor(values + 0.5)


def _true_grades(table: pd.DataFrame, spelling: Spelling) -> pd.Series:
    found = table.filter(["grade", "truth"])
    found = found.filter(spelling.columns) if spelling.columns.keys() & set(found) else found
    if not found.iloc[:, 0].equals(found.iloc[:, -1]):
        raise InputError("has both grade and truth; say which is true with --column grade=THEIRS")
    return found.iloc[:, 0]


def _photos(table: pd.DataFrame) -> pd.Series:
    """A number for each photo. Only with raters are the rows of an image ratings of one photo."""
    own = table.index.to_series()
    if table["rater"].isna().all():
        return own
    return own.groupby(table["image"]).transform("first").fillna(own).astype(int)


def _one_each(table: pd.DataFrame, name: str) -> pd.Series:
    """It may stand on only one of a photo's rows."""
    first = table.groupby("photo")[name].transform("first")
    if (other := (table[name] - first).abs() > 0).any():
        raise InputError(
            f"{name_rows(table.index[other], table['image'][other])}: the image has another "
            f"{name} in an earlier row; give each image one, or use --ignore rater"
        )
    return first


def _groups(rows: pd.DataFrame) -> pd.Series:
    """Where no group is given, the rows of one building or image still go together."""
    named = rows["group"].fillna("building " + rows["building"]).fillna(rows["image"])
    return named.fillna("row " + rows["photo"].astype("str"))
