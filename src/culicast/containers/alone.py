"""What one variable tells by itself: the baseline, and the search for columns that cheat."""

import numpy as np
import pandas as pd

from culicast.containers import scorer
from culicast.containers.coding import coding_of, size_of
from culicast.containers.params import ContainerParams
from culicast.core.errors import InputError
from culicast.core.metrics import AUC, Floats

_GIVEAWAY_AUC = 0.97
_GAPS_AUC = 0.75
_SURE_RATE, _SURE_SHARE, _SURE_ROWS = 0.99, 0.4, 20
_NOTABLE_AUC = 0.8
_FEWEST_TO_ACCUSE = 10  # rows of the rarer class; with fewer, chance separates them too


def auc(rows: pd.DataFrame, scores: Floats) -> float:
    weights = rows["weight"].to_numpy()[None]
    return float(np.nan_to_num(AUC.score(rows.assign(score=scores), "score", weights)[0], nan=0.5))


def rates(values: pd.Series, training: pd.DataFrame, asked: pd.Index, bins: int = 10) -> Floats:
    """The positive rate among training rows of the same category, or the same bin of a number."""
    coding = coding_of(values.loc[training.index], bins + 1)
    known, wanted = (
        np.ceil(scorer.positions(values.loc[index], coding)).astype(int)
        for index in (training.index, asked)
    )
    weight, lines = training["weight"].to_numpy(), size_of(coding) + 2
    positives = np.bincount(known, weight * training["truth"], lines)
    overall = positives.sum() / weight.sum()
    return ((positives + overall) / (np.bincount(known, weight, lines) + 1))[wanted]


def _held_out_rates(values: pd.Series, rows: pd.DataFrame, bins: int = 10) -> Floats:
    found = np.zeros(len(rows))
    for fold in rows["fold"].unique():
        held = (rows["fold"] == fold).to_numpy()
        found[held] = rates(values, rows[~held], rows.index[held], bins)
    return found


def best_variable(values: pd.DataFrame, training: pd.DataFrame) -> str:
    return str(max(values, key=lambda name: auc(training, _held_out_rates(values[name], training))))


def screen(
    values: pd.DataFrame, rows: pd.DataFrame, variables: pd.DataFrame, params: ContainerParams
) -> list[str]:
    """Refuse columns that give the answer away. Returns notes on those that come close."""
    if rows["truth"].value_counts().min() < _FEWEST_TO_ACCUSE:
        return []
    trusted = set(map(scorer.plain, params.trusted))
    faults, notable = {}, []
    for variable in variables[variables["name"].isin(values.columns)].itertuples():
        if variable.kind == "size" or trusted & {variable.column, scorer.plain(variable.header)}:
            continue
        found = _held_out_rates(values[variable.name], rows, bins=32)
        alone = auc(rows, found)
        if fault := _fault(rows, found, alone, values[variable.name].loc[rows.index].isna()):
            faults[variable.header] = fault
        elif alone >= _NOTABLE_AUC:
            notable.append(f"{variable.header} (AUC {alone:.2f})")
    if faults:
        told = "; ".join(f"{name} gives the answer away: {why}" for name, why in faults.items())
        ignore = " ".join(f"--ignore {name!r}" for name in faults)
        raise InputError(
            f"containers: {told}. Add the survey again with {ignore}, and likewise leave out all "
            "else that the inspection itself records. If a column really is known before it, list "
            "it with `culicast set containers.trusted=COLUMN,...`"
        )
    return [
        f"Unusually telling alone: {', '.join(notable)}. If the inspection itself records such a "
        "column, these scores are too good; add the survey again with --ignore COLUMN."
    ] * bool(notable)


def _fault(rows: pd.DataFrame, found: Floats, alone: float, gaps: pd.Series) -> str | None:
    if alone >= _GIVEAWAY_AUC:
        return f"alone it has an AUC of {alone:.3f}"
    if abs(auc(rows, gaps.to_numpy(float)) - 0.5) >= _GAPS_AUC - 0.5:
        filled, empty = (_prevalence(rows[side]) for side in (~gaps, gaps))
        return f"{filled:.1%} of rows have pupae where it is filled in, and {empty:.1%} where not"
    # Such as a count of female pupae, which is 0 for some positives but above 0 for no negative.
    sure = rows[found > (1 + _prevalence(rows)) / 2]
    share = sure["truth"].sum() / rows["truth"].sum()
    if len(sure) >= _SURE_ROWS and share >= _SURE_SHARE and _prevalence(sure) >= _SURE_RATE:
        return f"some of its values all but always mean pupae, and mark {share:.0%} of positives"
    return None


def _prevalence(rows: pd.DataFrame) -> float:
    return float(np.average(rows["truth"], weights=rows["weight"]))
