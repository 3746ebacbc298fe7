"""The `paper` recipe: one 70/30 split, balanced training, and the top 3 to 10 variables in turn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from culicast.containers import candidates, scorer
from culicast.containers.alone import auc
from culicast.containers.coding import Coded
from culicast.containers.hits import hits
from culicast.containers.params import ContainerParams
from culicast.containers.selection import Outcome
from culicast.containers.stepwise import plain_logistic, stepwise
from culicast.core.errors import InputError
from culicast.core.model import Spread

TENTHS, TEST_TENTHS = 10, (0, 4, 8)
_COUNTS = range(3, 11)
# The paper's winner. To pick ours on the test rows, as it did, would flatter the served model.
_SERVED = 8
_EPOCHS, _MOST_LEVELS, _MOST_RANKED = 1000, 12, 30


def _network(rows: Coded, names: list[str], seed: int) -> candidates.Member:
    return candidates.network(rows.only(names), seed, _EPOCHS, _MOST_LEVELS)


def follow(
    values: pd.DataFrame, rows: pd.DataFrame, params: ContainerParams, spread: Spread
) -> Outcome:
    held = rows["fold"].isin(TEST_TENTHS)
    training, test = rows[~held], rows[held]
    if min(training["truth"].nunique(), test["truth"].nunique()) < 2:
        raise InputError(
            "containers: the paper's 70/30 split of the groups leaves one side with only one "
            "class. Add more groups with pupae, or set containers.recipe=best"
        )
    coded = Coded.of(values[~held], training["truth"], training["weight"])
    ranking = coded.ranking(_MOST_RANKED)
    names = list(ranking)
    counts = sorted({min(count, len(names)) for count in params.variables or _COUNTS})
    served = min(counts, key=lambda count: abs(count - _SERVED))
    members = spread(_network, [(coded, names[:count], params.seed) for count in counts])

    def model_of(member: Mapping[str, Any]) -> dict[str, Any]:
        """Members undo their balancing, which moves a threshold of one half to the prevalence."""
        return {
            "codings": {name: coded.codings[name] for name in member["tables"]},
            "members": [{**member, "share": 1.0}],
            "intercept": 0.0,
            "threshold": coded.prevalence,
        }

    def tested(member: Mapping[str, Any]) -> dict[str, Any]:
        chances = scorer.probability(model_of(member), values[held])
        prevalence = np.average(rows["truth"], weights=rows["weight"])
        scores = hits(test["truth"], chances >= coded.prevalence, prevalence)
        return {"variables": len(member["tables"]), **scores, "auc": auc(test, chances)}

    kept = stepwise(coded.only(names[:served]))
    final = model_of(members[counts.index(served)])
    details = {
        "ranking": list(ranking.items()),
        "chosen": {"variables": served, "threshold": coded.prevalence},
        "experiments": [tested(member) for member in members],
        "stepwise": tested(plain_logistic(coded.only(kept))) | {"kept": kept} if kept else None,
    }
    return Outcome(final, dict.fromkeys(TEST_TENTHS, final), details)
