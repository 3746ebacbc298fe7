"""What each column that the champion lacks would add to it, for the gate."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from culicast.containers import scorer
from culicast.containers.alone import held_out_rates
from culicast.containers.columns import is_trusted, stored_variables
from culicast.containers.params import ContainerParams
from culicast.core.metrics import Floats

_LEAST_CHANCE = 1e-6


def with_each_new(
    rows: pd.DataFrame, features: Sequence[str], weights: Path, params: ContainerParams
) -> dict[str, Floats]:
    """The champion's log-odds and the column's, from other folds, in a logistic regression.

    Each is tried alone, so two that tell the same cannot hide behind each other.
    """
    rows, helped = rows.assign(weight=1.0), {}
    for column, variable in stored_variables(weights).items():
        if scorer.PREFIX + column in features and not is_trusted(variable, params.trusted):
            values, _ = scorer.read(rows[scorer.PREFIX + column], variable, variable["decimal"])
            # `paper` tests on one fold, so these are dealt anew.
            dealt = rows.assign(fold=pd.factorize(rows["group"], sort=True)[0] % params.folds)
            rates = held_out_rates(pd.Series(values, rows.index), dealt)
            both = np.column_stack([rows["champion"], rates])
            log_odds = logit(both.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
            fitted = LogisticRegression().fit(log_odds, rows["truth"])
            helped[variable["header"]] = fitted.predict_proba(log_odds)[:, 1]
    return helped
