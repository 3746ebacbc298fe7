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

_TEXTS = ("fold", "group", "source", "image", "rater")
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
        check_scale(table)
        rounded = int((table["prediction"] % 1 > 0).sum())
        table = table.assign(**_nearest(table.filter(["prediction", "baseline"])))

        table["photo"] = _photos(table)
        table["prediction"] = _one_prediction_each(table)
        graded = table["grade"].notna()
        ratings = table[graded & table["prediction"].notna()]
        rows = ratings.drop_duplicates("photo")
        rows = rows.assign(truth=rows["photo"].map(majority(ratings)))
        if rows["truth"].isna().all():
            raise InputError("has no photo with both a prediction and a grade that is not tied")
        if rows["fold"].nunique() > _MOST_FOLDS:
            raise InputError(f"has over {_MOST_FOLDS:,} folds; leave them out with --ignore fold")

    own_baseline = "baseline" in rows and rows["baseline"].notna().all()
    if not own_baseline:
        rows["baseline"] = rows["truth"].quantile(interpolation="lower")
    left_out = {"no grade": int((~graded).sum()), "no prediction": int(graded.sum()) - len(ratings)}
    labels = describe(rows, ratings)
    counts = {
        "Rows left out for having no grade": left_out["no grade"],
        "Rows left out for having no prediction": left_out["no prediction"],
        "Photos left out because their raters tied": labels["ties"],
        "Predictions rounded to the nearest grade, with halves going up": rounded,
    }
    baseline = "own column" if own_baseline else "median grade"
    details = {
        "labels": labels,
        "left_out": left_out,
        "notes": [f"{what}: {count:,}." for what, count in counts.items() if count],
        "method": f"The predictions are those of {path.name}, and the baseline is its {baseline}. "
        "The figures hold only if the model did not learn from these photos.",
    }
    rows = rows.assign(fold=rows["fold"].fillna("not given"), group=_groups(rows))
    return rows.dropna(subset="truth"), details


def check_scale(table: pd.DataFrame) -> None:
    """Refuse grades off the scale, and chances that are none, in whichever columns there are."""
    for name, values in table.filter(["grade", "prediction", "baseline"]).items():
        if len(off := values[(_nearest(values) < WORST) | (_nearest(values) > BEST)]):
            raise InputError(
                f"{name_rows(off.index, off.map('{:g}'.format))}: {name} must be from {WORST} "
                f"(worst) to {BEST}; correct it, or leave it empty"
            )
    chances = table.filter(CHANCES)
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


def _one_prediction_each(table: pd.DataFrame) -> pd.Series:
    """It may stand on only one of a photo's rows."""
    first = table.groupby("photo")["prediction"].transform("first")
    if (other := (table["prediction"] - first).abs() > 0).any():
        raise InputError(
            f"{name_rows(table.index[other], table['image'][other])}: the image has another "
            "prediction in an earlier row; give each image one, or use --ignore rater"
        )
    return first


def _groups(rows: pd.DataFrame) -> pd.Series:
    """Where no group is given, the rows of one image still go together."""
    return rows["group"].fillna(rows["image"]).fillna("row " + rows["photo"].astype("str"))
