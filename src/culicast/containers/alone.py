"""What one variable tells by itself, which is also the baseline."""

import numpy as np
import pandas as pd

from culicast.containers import scorer
from culicast.containers.coding import coding_of, size_of
from culicast.core.metrics import AUC, Floats


def auc(rows: pd.DataFrame, scores: Floats) -> float:
    scored = pd.DataFrame({"truth": rows["truth"].to_numpy(), "score": scores})
    return float(
        np.nan_to_num(AUC.score(scored, "score", rows["weight"].to_numpy()[None])[0], nan=0.5)
    )


def bins_of(values: pd.Series, known: pd.Series, bins: int) -> tuple[np.ndarray, int]:
    """Each value's category, or its bin among the known numbers; and how many there can be."""
    coding = coding_of(known, bins + 1)
    return np.ceil(scorer.positions(values, coding)).astype(int), size_of(coding) + 2


def rates(known: pd.Series, training: pd.DataFrame, asked: pd.Series, bins: int = 10) -> Floats:
    """The positive rate among training rows of the same category, or the same bin of a number."""
    found, lines = bins_of(pd.concat([known, asked]), known, bins)
    own, wanted = np.split(found, [len(known)])
    weight = training["weight"].to_numpy()
    positives = np.bincount(own, weight * training["truth"].to_numpy(), lines)
    overall = positives.sum() / weight.sum()
    return ((positives + overall) / (np.bincount(own, weight, lines) + 1))[wanted]


def held_out_rates(values: pd.Series, rows: pd.DataFrame, bins: int = 10) -> Floats:
    found, folds, rows = np.zeros(len(rows)), rows["fold"].to_numpy(), rows[["truth", "weight"]]
    for fold in np.unique(folds):
        held = folds == fold
        found[held] = rates(values[~held], rows[~held], values[held], bins)
    return found


def best_variable(values: pd.DataFrame, rows: pd.DataFrame) -> str:
    return str(max(values, key=lambda name: auc(rows, held_out_rates(values[name], rows))))
