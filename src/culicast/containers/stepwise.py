"""Stepwise logistic regression, which the paper compares its network with."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import pinvh
from scipy.special import expit, logit
from scipy.stats import chi2
from sklearn.linear_model import LogisticRegression

from culicast.containers import candidates
from culicast.containers.coding import Coded
from culicast.core.metrics import Floats

_LEVEL = 0.05


def _regression(inputs: Floats, rows: Coded, weight: Floats) -> LogisticRegression:
    # All but unpenalised: a category with no pupae would otherwise have no finite coefficient.
    return LogisticRegression(C=100, solver="newton-cholesky").fit(inputs, rows.truth, weight)


def stepwise(rows: Coded) -> list[str]:
    """A variable enters by the G test, and leaves by the Wald test, with all its categories."""
    blocks = {n: candidates.inputs(rows, {n: candidates.indicators(rows, n)}) for n in rows.codings}
    constant = np.ones((len(rows.truth), 1))

    def fit(names: Sequence[str]) -> tuple[float, dict[str, float]]:
        """The deviance, and each variable's Wald p-value."""
        inputs = np.hstack([*(blocks[name] for name in names), constant])
        fitted = _regression(inputs, rows, rows.weight)
        total = fitted.decision_function(inputs)
        variance = rows.weight * expit(total) * expit(-total)
        covariance = pinvh(inputs.T @ (inputs * variance[:, None]))
        wald, start = {}, 0
        for name in names:
            own = slice(start, start := start + blocks[name].shape[1])
            slopes = fitted.coef_[0, own]
            wald[name] = chi2.sf(slopes @ pinvh(covariance[own, own]) @ slopes, len(slopes))
        return 2 * rows.weight @ (np.logaddexp(0, total) - rows.truth * total), wald

    chosen: list[str] = []
    tried: set[str] = set()  # one that has left does not return, so the search ends
    while waiting := [name for name in blocks if name not in tried]:
        deviance, _ = fit(chosen)
        entry = {n: chi2.sf(deviance - fit([*chosen, n])[0], blocks[n].shape[1]) for n in waiting}
        best = min(entry, key=entry.__getitem__)
        if entry[best] >= _LEVEL:
            break
        chosen.append(best)
        tried.add(best)
        while (wald := fit(chosen)[1]) and max(wald.values()) >= _LEVEL:
            chosen.remove(max(wald, key=wald.__getitem__))
    return chosen


def plain_logistic(rows: Coded) -> candidates.Member:
    tables = {name: candidates.indicators(rows, name) for name in rows.codings}
    fitted = _regression(candidates.inputs(rows, tables), rows, rows.balanced().weight)
    return candidates.linear(tables, fitted.coef_.T, fitted.intercept_ + logit(rows.prevalence))
