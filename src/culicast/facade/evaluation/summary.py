"""The figures of an evaluation. Nearly all come from confusion matrices, so rows are read once."""

from typing import Any

import numpy as np
import pandas as pd

from culicast.core.metrics import BRIER, Estimate, Floats, gain, ratio, standing
from culicast.facade.evaluation.scores import KAPPA, MAE
from culicast.facade.grades import GRADES, POOR, WORST, chance_of_poor

FEWEST_GROUPS = 5  # resampling fewer gives an interval that means nothing
_MOST_GROUPS = 10_000
_MOST_SOURCES = 20
_SIDES = {"": "prediction", "baseline_": "baseline"}
# A flattened confusion matrix is a line of weights for these rows.
_CELLS = pd.MultiIndex.from_product([GRADES, GRADES], names=["truth", "prediction"]).to_frame()
_TRUTH, _GIVEN = _CELLS.to_numpy().T
_ERROR = np.abs(_GIVEN - _TRUTH)


def summarise(rows: pd.DataFrame) -> dict[str, Any]:
    """From `truth`, `prediction`, `baseline`, `fold`, `group`, `source` and what else there is."""
    whole, folds = _confusions(rows, np.zeros(len(rows))), _confusions(rows, rows["fold"])
    gained, chances = _gain(rows), poor_chances(rows)
    return {
        **_records(_scores(whole))[0],
        "mae_gain": gained["value"],
        "gain": gained,
        "standing": standing(gained),
        "poor_brier": BRIER(chances),
        "baseline_poor_brier": BRIER(chances, "baseline"),
        "over_folds": _spread(_scores(folds)),
        "folds": _named(_scores(folds)),
        "classes": {
            str(grade): {
                **_records(_of_grade(whole, grade))[0],
                "over_folds": _spread(_of_grade(folds, grade)),
            }
            for grade in GRADES
        },
        "confusion": _matrices(whole)[0],
        "confusion_by_fold": dict(zip(map(str, folds[""].index), _matrices(folds), strict=True)),
        "by_source": _named(_scores(_confusions(rows, _sources(rows["source"])))),
        "by_likeness": _named(_scores(_confusions(rows, _likeness(rows)))),
    }


def constant_grades(rows: pd.DataFrame) -> list[int]:
    """What the baseline answers, if it is one grade throughout each fold; otherwise none."""
    varies = (rows.groupby("fold")["baseline"].nunique() > 1).any()
    return [] if varies else sorted(map(int, rows["baseline"].unique()))


def describe_baseline(rows: pd.DataFrame) -> str:
    """To follow "which"."""
    match constant_grades(rows):
        case []:
            return "gives each photo a grade of its own"
        case [grade]:
            return f"answers {grade} whatever the photo shows"
        case grades:
            return f"answers one grade in each fold: {' or '.join(map(str, grades))}"


def poor_chances(rows: pd.DataFrame) -> pd.DataFrame:
    """Whether each facade is poor, the chance that it was given, and the overall share."""
    chance = chance_of_poor(rows)
    poor = (rows["truth"] <= POOR).astype(float)
    return pd.DataFrame({"truth": poor, "prediction": chance, "baseline": poor.mean()}).dropna()


def _confusions(rows: pd.DataFrame, by: Any) -> dict[str, pd.DataFrame]:
    """For the model and the baseline, a flattened confusion matrix for each value of `by`."""
    codes, names = pd.factorize(by, sort=True)
    found = {}
    for prefix, column in _SIDES.items():
        truth, given = rows[["truth", column]].to_numpy(int).T - WORST
        cells = codes * len(_CELLS) + truth * len(GRADES) + given
        counts = np.bincount(cells, minlength=len(names) * len(_CELLS))
        found[prefix] = pd.DataFrame(counts.reshape(-1, len(_CELLS)), names)
    return found


def _scores(confusions: dict[str, pd.DataFrame]) -> pd.DataFrame:
    found = {"rows": confusions[""].sum(axis=1)}
    for prefix, confusion in confusions.items():
        counts = confusion.to_numpy(float)
        scores = {
            "accuracy": _mean(counts, _ERROR == 0),
            "within_one": _mean(counts, _ERROR <= 1),
            "over_two": _mean(counts, _ERROR > 2),
            "mae": MAE.score(_CELLS, "prediction", counts),
            "kappa": KAPPA.score(_CELLS, "prediction", counts),
            "poor_recall": _mean(counts * (_TRUTH <= POOR), _GIVEN <= POOR),
            "poor_precision": _mean(counts * (_GIVEN <= POOR), _TRUTH <= POOR),
            "bias": _mean(counts, _GIVEN - _TRUTH),
        }
        found |= {prefix + name: values for name, values in scores.items()}
    return pd.DataFrame(found)


def _of_grade(confusions: dict[str, pd.DataFrame], grade: int) -> pd.DataFrame:
    """A soft score also accepts an error of one grade."""
    found = {"rows": confusions[""] @ (grade == _TRUTH)}
    for prefix, confusion in confusions.items():
        having, given = (confusion.to_numpy(float) * (side == grade) for side in (_TRUTH, _GIVEN))
        scores = {
            "precision": _mean(given, _ERROR == 0),
            "recall": _mean(having, _ERROR == 0),
            "soft_precision": _mean(given, _ERROR <= 1),
            "soft_recall": _mean(having, _ERROR <= 1),
            "mae": _mean(having, _ERROR),
        }
        found |= {prefix + name: values for name, values in scores.items()}
    return pd.DataFrame(found)


def _mean(counts: Floats, of_cells: Any) -> Floats:
    return ratio(counts @ of_cells, counts.sum(1))


def _matrices(confusions: dict[str, pd.DataFrame]) -> list[Any]:
    return confusions[""].to_numpy().reshape(-1, len(GRADES), len(GRADES)).tolist()


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _named(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    return dict(zip(map(str, table.index), _records(table), strict=True))


def _spread(by_fold: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Folds that leave a score undefined do not count towards it."""
    scores = by_fold.drop(columns="rows")
    return _named(pd.DataFrame({"mean": scores.mean(), "sd": scores.std()}))


def _sources(sources: pd.Series) -> pd.Series:
    named = sources.astype("str").fillna("").replace("", "not given")
    commonest = named.value_counts().sort_index().nlargest(_MOST_SOURCES).index
    return named.where(named.isin(commonest), "others")


def _likeness(rows: pd.DataFrame) -> pd.Series:
    return pd.Series(rows.get("unlike", False), rows.index).map({True: "unlike", False: "like"})


def _gain(rows: pd.DataFrame) -> Estimate:
    """The gain is a ratio of summed errors, so one row of sums can stand for each group."""
    codes, names = pd.factorize(rows["group"], sort=True)
    errors = rows[list(_SIDES.values())].sub(rows["truth"], axis=0).abs()
    # Bundles of independent groups are independent too, and quicker to resample.
    sums = errors.groupby(codes % _MOST_GROUPS).sum().rename_axis("group").reset_index()
    gained = gain(MAE, sums.assign(truth=0), "baseline")
    if len(names) < FEWEST_GROUPS:
        gained["low"] = gained["high"] = None
    return gained
