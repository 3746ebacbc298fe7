"""What the columns that the champion lacks would add to it, for the gate."""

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


def with_new(
    rows: pd.DataFrame, features: Sequence[str], weights: Path, params: ContainerParams
) -> tuple[list[str], Floats]:
    """The champion's log-odds and each column's, from other folds, in one logistic regression."""
    # `paper` tests on one fold, so these are dealt anew.
    rows = rows.assign(weight=1.0, fold=pd.factorize(rows["group"], sort=True)[0] % params.folds)
    rates = {}
    for column, variable in stored_variables(weights).items():
        if scorer.PREFIX + column in features and not is_trusted(variable, params.trusted):
            values, _ = scorer.read(rows[scorer.PREFIX + column], variable, variable["decimal"])
            rates[variable["header"]] = held_out_rates(pd.Series(values, rows.index), rows)
    chances = np.column_stack([rows["champion"], *rates.values()])
    log_odds = logit(chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
    fitted = LogisticRegression().fit(log_odds, rows["truth"])
    return list(rates), fitted.predict_proba(log_odds)[:, 1]
