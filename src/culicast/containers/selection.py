"""The `best` recipe: rank, count, blend, calibrate and set the threshold, in nested folds.

The inner folds of one outer fold are the other outer folds. So a fit without folds 1 and 2 serves
twice, and the fits without one fold are the inner ones of the final model.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from culicast.containers import scorer
from culicast.containers.alone import auc
from culicast.containers.blending import blend, threshold_for
from culicast.containers.candidates import CANDIDATES, Member
from culicast.containers.coding import Coded, Coding
from culicast.containers.params import ContainerParams
from culicast.core.model import Spread

_MOST_VARIABLES = 30


@dataclass(frozen=True)
class Outcome:
    """What a recipe gives. Models are as the scorer takes them."""

    final: dict[str, Any]
    by_fold: Mapping[int, dict[str, Any]]  # for the folds that are tested
    details: dict[str, Any]


@dataclass(frozen=True)
class _Fit:
    ranking: dict[str, float]
    codings: dict[str, Coding]
    members: dict[int, list[Member]]  # by the number of variables
    log_odds: dict[int, pd.DataFrame]  # likewise: held-out rows by candidate


def counts_to_try(variables: int, params: ContainerParams) -> list[int]:
    most = min(variables, _MOST_VARIABLES)
    counts = params.variables or [1, *(math.ceil(most * sixths / 6) for sixths in (1, 2, 4, 6))]
    return sorted({min(count, variables) for count in counts})


def _fit(
    values: pd.DataFrame, rows: pd.DataFrame, without: Sequence[int], params: ContainerParams
) -> _Fit:
    held = rows["fold"].isin(without)
    coded = Coded.of(values[~held], rows["truth"][~held], rows["weight"][~held])
    counts = counts_to_try(values.shape[1], params)
    learnable = rows["truth"][~held].nunique() == 2
    ranking = coded.ranking(max(counts)) if learnable else dict.fromkeys(values, 0.0)
    places = {name: scorer.positions(values[name][held], coded.codings[name]) for name in ranking}
    members, log_odds = {}, {}
    for count in counts:
        top = coded.only(list(ranking)[:count])
        fitted = [
            CANDIDATES[name](top, params.seed) if learnable else _constant(top)
            for name in params.candidates
        ]
        answers = [scorer.member_log_odds(each, places) for each in fitted if held.any()]
        log_odds[count] = pd.DataFrame(dict(enumerate(answers)), rows.index[held])
        members[count] = fitted if len(without) < 2 else []
    return _Fit(ranking, coded.codings, members, log_odds)


def _constant(rows: Coded) -> Member:
    name = next(iter(rows.codings))
    table = [[0.0]] * len(rows.totals(name, rows.weight))
    return {"tables": {name: table}, "bias": [float(logit(rows.prevalence))]}


def _settle(
    fit: _Fit, inner: Mapping[int, _Fit], rows: pd.DataFrame, params: ContainerParams
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A model from `fit`, and what was chosen. `inner` holds out each of its training folds."""
    rows = rows[rows["fold"].isin(inner)].sort_values("fold", kind="stable")
    answers = {
        count: np.vstack(
            [inner[fold].log_odds[count].loc[part.index] for fold, part in rows.groupby("fold")]
        )
        for count in fit.members
    }
    blends = {count: blend(log_odds, rows) for count, log_odds in answers.items()}
    count = min(blends, key=lambda each: blends[each].loss)
    intercept, shares = blends[count].intercept, blends[count].shares
    chances = scorer.chance(intercept + answers[count] @ shares)
    members = zip(fit.members[count], shares.tolist(), strict=True)
    model = {
        "codings": {name: fit.codings[name] for name in list(fit.ranking)[:count]},
        "members": [member | {"share": share} for member, share in members if share],
        "intercept": intercept,
        "threshold": threshold_for(params.sensitivity, chances[rows["truth"] == 1]),
    }
    chosen = {
        "variables": count,
        "shares": dict(zip(params.candidates, shares.round(3).tolist(), strict=True)),
        "threshold": model["threshold"],
    }
    return model, chosen


def select(
    values: pd.DataFrame, rows: pd.DataFrame, params: ContainerParams, spread: Spread
) -> Outcome:
    folds = sorted(rows["fold"].unique().tolist())
    held_out = [without for size in (0, 1, 2) for without in combinations(folds, size)]
    fitted = spread(_fit, [(values, rows, without, params) for without in held_out])
    fits = dict(zip(map(frozenset, held_out), fitted, strict=True))

    def settled(*without: int) -> tuple[dict[str, Any], dict[str, Any]]:
        inner = {f: fits[frozenset((*without, f))] for f in folds if f not in without}
        return _settle(fits[frozenset(without)], inner, rows, params)

    final, chosen = settled()
    by_fold = {fold: settled(fold) for fold in folds}
    trials = []
    for count in fitted[0].members:
        answers = pd.concat(fits[frozenset([fold])].log_odds[count] for fold in folds)
        scores = [auc(rows, column.loc[rows.index].to_numpy()) for _, column in answers.items()]
        trials.append(dict(zip(("variables", *params.candidates), (count, *scores), strict=True)))
    details = {
        "ranking": list(fitted[0].ranking.items()),
        "chosen": chosen,
        "chosen_by_fold": [choice for _, choice in by_fold.values()],
        "trials": trials,
        "sensitivity": params.sensitivity,
    }
    return Outcome(final, {fold: model for fold, (model, _) in by_fold.items()}, details)
