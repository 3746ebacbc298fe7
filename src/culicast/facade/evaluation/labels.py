"""How far the labels can be trusted: ties, disagreement, and the other PCI components."""

from typing import Any

import numpy as np
import pandas as pd

from culicast.core.metrics import Floats
from culicast.facade.evaluation.raters import ballots, tally, winners
from culicast.facade.grades import COMPONENT, GRADES

_DISTANCES = np.arange(len(GRADES))
# [a grade, another, a distance] is 1 where the two grades are that far apart.
_APART = (np.abs(np.subtract.outer(GRADES, GRADES))[..., None] == _DISTANCES).astype(int)
_FEWEST_TO_CORRELATE = 3


def describe(predictions: pd.DataFrame, ratings: pd.DataFrame) -> dict[str, Any]:
    """`predictions` needs `photo`, `prediction` and `baseline`. Tied photos may be in it too."""
    cast = ballots(ratings)
    votes = tally(cast, "photo")
    grades, pairs = winners(votes), _pairs(cast, votes)
    return {
        "photos": len(votes),
        "ratings": len(cast),
        "raters": int(cast["rater"].nunique()),
        "ties": len(votes) - len(grades),
        "disagreement": _disagreement(pairs) if len(pairs) else None,
        "beside_raters": _beside_raters(predictions, votes, pairs),
        "components": _correlations(ratings, grades),
    }


def _pairs(cast: pd.DataFrame, votes: pd.DataFrame) -> pd.DataFrame:
    """By photo with two raters or more, how many pairs of their ratings lie each distance apart."""

    def ordered_pairs(counts: pd.DataFrame) -> pd.DataFrame:
        found = np.einsum("pa,pb,abd->pd", counts.to_numpy(int), counts.to_numpy(int), _APART)
        found[:, 0] -= counts.sum(axis=1).to_numpy(int)  # a rating makes no pair with itself
        return pd.DataFrame(found, counts.index)

    own = ordered_pairs(tally(cast, "photo", "rater")).groupby("photo").sum()
    pairs = ordered_pairs(votes).sub(own, fill_value=0)
    return pairs[pairs.sum(axis=1) > 0]


def _disagreement(pairs: pd.DataFrame) -> dict[str, Any]:
    mean = (pairs @ _DISTANCES / pairs.sum(axis=1)).to_numpy(float)
    occurring = np.where(pairs > 0, _DISTANCES, np.nan)

    def histogram(values: Floats, step: float = 1) -> dict[str, int]:
        bins = np.floor(values / step + 0.5).astype(int)
        counts = np.bincount(bins, minlength=int(_DISTANCES[-1] / step) + 1)
        return {f"{place * step:g}": int(count) for place, count in enumerate(counts)}

    return {
        "photos": len(pairs),
        **_agreement(pairs.to_numpy()),
        "histograms": {
            "mean": histogram(mean, step=0.5),
            "least": histogram(np.nanmin(occurring, axis=1)),
            "greatest": histogram(np.nanmax(occurring, axis=1)),
        },
    }


def _beside_raters(
    predictions: pd.DataFrame, votes: pd.DataFrame, pairs: pd.DataFrame
) -> dict[str, Any] | None:
    """Everyone is held against single raters: a majority would hold each rater's own vote."""
    rows = predictions.drop_duplicates("photo").set_index("photo")
    shared = pairs.index.intersection(rows.index)
    if shared.empty:
        return None

    def against_raters(column: str) -> dict[str, float]:
        given = rows.loc[shared, column].to_numpy(int) - GRADES[0]
        return _agreement(np.einsum("pa,pad->pd", votes.loc[shared].to_numpy(), _APART[given]))

    return {
        "photos": len(shared),
        "model": against_raters("prediction"),
        "baseline": against_raters("baseline"),
        "raters": _agreement(pairs.loc[shared].to_numpy()),
    }


def _agreement(counts: Floats) -> dict[str, float]:
    """From counts by photo and distance. Photos weigh alike, however often they were rated."""
    shares = (counts / counts.sum(axis=1, keepdims=True)).mean(axis=0)
    found = {"accuracy": shares[0], "within_one": shares[:2].sum(), "mae": shares @ _DISTANCES}
    return {name: round(float(value), 4) for name, value in found.items()}


def _correlations(ratings: pd.DataFrame, grades: pd.Series) -> dict[str, Any]:
    """Spearman's, over photos. It is None where either side never varies."""
    numeric = ratings.filter(regex=f"^{COMPONENT}").select_dtypes(["number", "bool"]).astype(float)
    found = {}
    for name, values in numeric.groupby(ratings["photo"].to_numpy()).mean().items():
        both = pd.concat([values, grades], axis=1).dropna()
        rho = both.corr("spearman", min_periods=_FEWEST_TO_CORRELATE).iloc[0, 1]
        found[name.removeprefix(COMPONENT)] = {
            "photos": len(both),
            "spearman": None if np.isnan(rho) else round(float(rho), 4),
        }
    return found
