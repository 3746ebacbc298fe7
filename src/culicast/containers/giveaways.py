"""The search for columns that give the answer away.

Strength alone tells little, since an honest predictor can be strong too. Short of all but perfect,
a column is refused only for a second sign: its name, its likeness to a count of pupae, or its gaps.
"""

import math
import re

import numpy as np
import pandas as pd
from scipy.stats import binom

from culicast.containers import scorer
from culicast.containers.alone import auc, bins_of, held_out_rates
from culicast.containers.columns import is_trusted, name_words
from culicast.containers.params import ContainerParams
from culicast.core.errors import InputError
from culicast.core.metrics import Metric, auc_within

_GIVEAWAY_AUC, _NOTABLE_AUC = 0.99, 0.8
_GAPS_AUC, _EXPLAINED_AUC = 0.75, 0.6
_WITHIN_BIN = Metric("auc_within_bin", "AUC within a bin", auc_within("bin"))
_HONEST_RATE = 0.98  # the most that a real kind of container is believed to reach
_SURE_SHARE = 0.4  # of the positives
_FEWEST_TO_ACCUSE = 10  # rows of the rarer class; with fewer, only a perfect column stands out
_BINS = 32
_FINDING = r"pup[ae].*|eggs?|ovos?|uova|adult[osi]*|immatures?|imaturos?|positiv.*|result.*|foco"
_ELSEWHERE = r"other|outr[ao]s?|altr[aeio]|last|previous|anterior|neighbou?r.*|nearby"


def screen(
    values: pd.DataFrame, rows: pd.DataFrame, variables: pd.DataFrame, params: ContainerParams
) -> list[str]:
    """Refuse columns that give the answer away. Returns notes on those that come close."""
    faults, notable = {}, []
    for variable in variables[variables["name"].isin(values.columns)].itertuples():
        if variable.kind == "size" or is_trusted(variable._asdict(), params.trusted):
            continue
        column = values[variable.name]
        alone = _alone(column, rows)
        # "none" is read as a gap, but it answers a question such as which lid there is.
        gaps = column.isna() & (rows[scorer.PREFIX + variable.column].str.lower() != "none")
        fault: str | None
        if math.isclose(alone, 1) and math.comb(len(rows), min(_rarer(rows), 20)) > 1e5:
            fault = "alone it tells every row's result"
        elif _rarer(rows) < _FEWEST_TO_ACCUSE:
            continue
        elif alone >= _GIVEAWAY_AUC:
            fault = f"alone it has an AUC of {alone:.3f}"
        else:
            fault = _in_cells(column[~gaps], rows[~gaps], variable.header) or _in_gaps(
                gaps, values, rows
            )
        if fault:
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


def _rarer(rows: pd.DataFrame) -> int:
    return int(np.bincount(rows["truth"], minlength=2).min())


def _alone(column: pd.Series, rows: pd.DataFrame) -> float:
    """A number is also tried as it stands, since rare positives fill only part of a bin."""
    binned = auc(rows, held_out_rates(column, rows, _BINS))
    if column.dtype != float:
        return binned
    return max(binned, 0.5 + abs(auc(rows, column.fillna(0).to_numpy()) - 0.5))


def _in_cells(column: pd.Series, rows: pd.DataFrame, header: str) -> str | None:
    """Judged where it is filled in, since a recount may cover only some containers."""
    if _rarer(rows) < _FEWEST_TO_ACCUSE or rows["fold"].nunique() < 2:
        return None
    words = name_words(header)
    named, elsewhere = (any(re.fullmatch(p, w) for w in words) for p in (_FINDING, _ELSEWHERE))
    if named and not elsewhere and (alone := _alone(column, rows)) >= _NOTABLE_AUC:
        return f"it is named like a finding of the inspection, and has an AUC of {alone:.2f}"
    if column.dtype == float:
        return _like_a_count(column, rows)
    sure = rows[held_out_rates(column, rows) > (1 + _prevalence(rows)) / 2]
    found = sure["truth"].sum()
    share = found / rows["truth"].sum()
    if share >= _SURE_SHARE and binom.sf(found - 1, len(sure), _HONEST_RATE) < 0.01:
        return f"some of its values all but always mean pupae, and mark {share:.0%} of positives"
    return None


def _like_a_count(column: pd.Series, rows: pd.DataFrame) -> str | None:
    # Such as a count of female pupae, which is 0 for some positives but above 0 for no negative.
    above = rows[column > 0]
    share = above["truth"].sum() / rows["truth"].sum()
    if len(above) >= _FEWEST_TO_ACCUSE and share >= _SURE_SHARE and _prevalence(above) >= 0.99:
        return f"above 0 it all but always means pupae, and marks {share:.0%} of positives"
    pupae = rows["pupae"][rows["pupae"] >= 3]
    if len(pupae) < 5 or pupae.nunique() < 2 or (column % 1).any():
        return None
    values = column[pupae.index]
    near = ((values - pupae).abs() <= 1 + pupae / 4).mean()
    if near >= 0.7 and values.nunique() > 1 and values.corr(pupae) >= 0.7:
        return f"it follows the count of pupae in {near:.0%} of the rows that have several"
    return None


def _in_gaps(gaps: pd.Series, values: pd.DataFrame, rows: pd.DataFrame) -> str | None:
    """Gaps that another column explains are honest, as with no pH where there is no water."""
    if abs(auc(rows, gaps.to_numpy(float)) - 0.5) < _GAPS_AUC - 0.5:
        return None
    weights = rows["weight"].to_numpy()[None]
    for _, other in values.items():
        if other[gaps].notna().mean() >= 0.9:
            alike = rows[["truth"]].assign(gaps=gaps, bin=bins_of(other, other, _BINS)[0])
            if abs(_WITHIN_BIN.score(alike, "gaps", weights)[0] - 0.5) < _EXPLAINED_AUC - 0.5:
                return None
    filled, empty = (_prevalence(rows[side]) for side in (~gaps, gaps))
    return f"{filled:.1%} of rows have pupae where it is filled in, and {empty:.1%} where not"


def _prevalence(rows: pd.DataFrame) -> float:
    return float(np.average(rows["truth"], weights=rows["weight"]))
