"""The three kinds of model. Each turns positions into inputs through tables, and is returned as
the scorer stores it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xgboost
from scipy import sparse
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from culicast.containers.coding import Coded, size_of
from culicast.containers.network import BayesianNetClassifier
from culicast.containers.scorer import look_up
from culicast.core.metrics import Floats

Member = dict[str, Any]
Tables = Mapping[str, Floats]

_PRIOR_ROWS = 10  # a category's rate starts from this many rows at the overall rate
_MOST_INDICATORS = 60
_PIECES = 6
_EPOCHS = 40
_ROUNDS = 120
_HIDDEN_SHARE = 0.02


def _rates(rows: Coded, name: str) -> Floats:
    """One input: each category's log-odds, against the overall ones."""
    positives, all_ = rows.totals(name, rows.weight * rows.truth), rows.totals(name, rows.weight)
    rates = (positives + _PRIOR_ROWS * rows.prevalence) / (all_ + _PRIOR_ROWS)
    return (logit(rates) - logit(rows.prevalence))[:, None]


def _ranks(rows: Coded, name: str) -> Floats:
    """A number's rank from 0 to 1, which no outlier can stretch."""
    weights = rows.totals(name, rows.weight)[:-2]
    return (weights.cumsum() - weights / 2) / max(weights.sum(), 1e-9)


def _table(rows: Coded, name: str, known: Floats) -> Floats:
    """Add the two last lines. What training never saw counts as the average."""
    weights = rows.totals(name, rows.weight)
    average = np.average(known, axis=0, weights=weights[:-2] + 1e-9)
    table = np.vstack([known, average, average]) - average
    gaps = np.arange(len(table)) == len(table) - 1
    return np.column_stack([table, gaps]) if weights[-1] else table


def indicators(rows: Coded, name: str) -> Floats:
    """An input for each category but the commonest, or one for a number."""
    if "knots" in rows.codings[name]:
        return _table(rows, name, 4 * _ranks(rows, name)[:, None])
    size = size_of(rows.codings[name])
    return _table(rows, name, np.eye(size, max(1, min(size - 1, _MOST_INDICATORS)), k=-1))


def _pieces(rows: Coded, name: str) -> Floats:
    """An input for each category, or a broken line through a number's ranks."""
    size = size_of(rows.codings[name])
    if "levels" in rows.codings[name]:
        known = np.eye(size, min(size, _MOST_INDICATORS))
    else:
        known = np.clip(_PIECES * _ranks(rows, name)[:, None] - np.arange(_PIECES), 0, 1)
    table = _table(rows, name, known)
    # Uncentred, most inputs are 0, and so take no memory.
    return table - table[0]


def inputs(rows: Coded, tables: Tables) -> Floats:
    return np.hstack([look_up(table, rows.places[name]) for name, table in tables.items()])


def linear(tables: Tables, coefficients: Floats, bias: Floats) -> Member:
    """A first layer, multiplied into the tables."""
    blocks = np.split(coefficients, np.cumsum([table.shape[1] for table in tables.values()])[:-1])
    folded = {
        name: (table @ block).tolist()
        for (name, table), block in zip(tables.items(), blocks, strict=True)
    }
    return {"tables": folded, "bias": bias.tolist()}


def logistic(rows: Coded, seed: int) -> Member:
    tables = {name: _pieces(rows, name) for name in rows.codings}
    blocks = [sparse.csr_array(inputs(rows, {name: table})) for name, table in tables.items()]
    fitted = LogisticRegression(C=0.5, solver="newton-cholesky")
    fitted.fit(sparse.hstack(blocks, format="csr"), rows.truth, rows.weight)
    return linear(tables, fitted.coef_.T, fitted.intercept_)


def network(rows: Coded, seed: int, epochs: int = _EPOCHS, most_levels: int = 3) -> Member:
    """An epoch's cost grows with the square of the inputs, so many categories make one input."""
    tables = {
        name: _rates(rows, name)
        if len(coding.get("levels", ())) > most_levels
        else indicators(rows, name)
        for name, coding in rows.codings.items()
    }
    fitted = BayesianNetClassifier(max_epochs=epochs, random_state=seed)
    # On rare positives as they stand, squared errors look small and the fit is barely regularised.
    fitted.fit(inputs(rows, tables), rows.truth, sample_weight=rows.balanced().weight)
    return linear(tables, fitted.coefs_[0], fitted.intercepts_[0]) | {
        "output": fitted.coefs_[1].ravel().tolist(),
        "output_bias": float(fitted.intercepts_[1][0] + logit(rows.prevalence)),
    }


def trees(rows: Coded, seed: int) -> Member:
    tables, types = {}, []
    for name, coding in rows.codings.items():
        size, has_gaps = size_of(coding), rows.totals(name, rows.weight)[-1] > 0
        lines = np.arange(size + 2.0)[:, None]
        if not has_gaps:
            lines[-1] = size if "levels" in coding else np.median(rows.places[name])
        tables[name] = lines
        types.append("c" if "levels" in coding else "q")
    given = inputs(rows, tables)
    # Some cells pass for an unseen category, which would otherwise always take the same branch.
    hidden = np.random.default_rng(seed).random(given.shape) < _HIDDEN_SHARE
    unseen = np.concatenate([table[-2] for table in tables.values()])
    given = np.where(hidden & (np.array(types) == "c"), unseen, given)
    rarer = float(min(rows.truth @ rows.weight, (1 - rows.truth) @ rows.weight))
    settings = {
        "objective": "binary:logistic",
        # The rarer class decides how much detail the rows can bear.
        "max_depth": int(np.clip(np.log2(rarer / 30 + 1), 2, 8)),
        "eta": 0.08,
        "subsample": 0.8,
        "colsample_bynode": 0.6,
        "lambda": 5,
        "seed": seed,
        "nthread": 1,
    }
    matrix = xgboost.DMatrix(
        given,
        rows.truth,
        weight=rows.weight,
        feature_types=types,
        nthread=1,
        enable_categorical=True,
    )
    booster = xgboost.train(settings, matrix, _ROUNDS)
    return {
        "tables": {name: table.tolist() for name, table in tables.items()},
        "trees": booster.save_raw("json").decode(),
    }


CANDIDATES: Mapping[str, Callable[[Coded, int], Member]] = {
    "network": network,
    "logistic": logistic,
    "trees": trees,
}
