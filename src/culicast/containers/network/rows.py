"""Training rows in the form that makes an epoch cheap: merged, scaled and sparse."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from culicast.core.metrics import Floats

Positions = NDArray[np.intp]


class Rows(NamedTuple):
    """The inputs are flags (0 or 1), then amounts, then a last flag, always 1, for the biases.

    Rows with the same flags are neighbours, and make a run.
    """

    run_starts: Positions  # the first row of each run, and then the number of rows
    flag_starts: Positions  # likewise, in `flags`
    flags: Positions  # each run's inputs that are 1, rising
    amounts: Floats  # (row, amount)
    repeats: Floats
    targets: Floats  # the share of a row's repeats that are positive
    width: int  # the number of inputs
    exclusive: int  # no row has two of the first this many flags


class Scaling(NamedTuple):
    """Input i of `Rows` is column `sources[i]` of X, less its offset, over its scale."""

    sources: Positions
    offsets: Floats
    scales: Floats

    def undo(self, inner: Floats) -> tuple[Floats, Floats]:
        """The hidden layer's coefficients and intercepts for X as it was given."""
        coefs = np.zeros((len(self.scales), inner.shape[1]))
        coefs[self.sources] = inner[:-1] / self.scales[self.sources, None]
        return coefs, inner[-1] - self.offsets @ coefs


def merge_rows(X: NDArray[Any], positive: NDArray[Any], repeats: Floats) -> tuple[Rows, Scaling]:
    """A column of two values is a flag for the rarer. Constants go, and others are standardised."""
    used = np.flatnonzero(repeats)
    variety = np.array([len(pd.unique(column[used])) for column in X.T])
    flagged, measured = np.flatnonzero(variety == 2), np.flatnonzero(variety > 2)
    first, merged = _distinct(X, used, np.append(flagged, measured))
    totals = np.bincount(merged, repeats[used]).astype(float)
    targets = np.bincount(merged, (repeats * positive)[used]) / totals

    offsets, scales = np.zeros(X.shape[1]), np.ones(X.shape[1])
    flags = np.empty((len(flagged), len(first)), bool)
    for flag, source in zip(flags, flagged, strict=True):
        values = X[first, source].astype(float)
        low, high = values.min(), values.max()
        commoner, rarer = (high, low) if (values == high).mean() > 0.5 else (low, high)
        offsets[source], scales[source], flag[:] = commoner, rarer - commoner, values == rarer
    amounts = np.ascontiguousarray(X[np.ix_(first, measured)], float)
    for amount, source in zip(amounts.T, measured, strict=True):
        offsets[source] = np.average(amount, weights=totals)
        amount -= offsets[source]
        scales[source] = np.sqrt(np.average(amount**2, weights=totals))
        amount /= scales[source]

    run_starts = np.flatnonzero(np.append(True, (flags[:, 1:] != flags[:, :-1]).any(0)))
    flags = flags[:, run_starts]
    exclusive = _exclusive(flags)
    order = np.append(exclusive, np.setdiff1d(np.arange(len(flags)), exclusive))
    bias = np.zeros((len(measured) + 1, len(run_starts)), bool)
    bias[-1] = True
    raised = sparse.csr_array(np.vstack([flags[order], bias]).T)
    rows = Rows(
        run_starts=np.append(run_starts, len(first)),
        flag_starts=raised.indptr.astype(np.intp),
        flags=raised.indices.astype(np.intp),
        amounts=amounts,
        repeats=totals,
        targets=targets,
        width=raised.shape[1],
        exclusive=len(exclusive),
    )
    return rows, Scaling(np.append(flagged[order], measured), offsets, scales)


def _distinct(X: NDArray[Any], used: Positions, columns: Positions) -> tuple[Positions, Positions]:
    """One position for each distinct row, sorted by `columns`, and which one each used row is."""
    keys = np.zeros(len(used), np.int64)
    for column in columns:
        codes, values = pd.factorize(X[used, column], sort=True)
        if (int(keys.max()) + 1) * len(values) >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * len(values) + codes
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    return used[first], merged


def _exclusive(flags: NDArray[np.bool_]) -> Positions:
    """Many flags of which no two share a row, such as those of the widest category."""
    raised = sparse.csr_array(flags)
    meet = (raised @ raised.T).toarray()
    left, chosen = np.arange(len(flags)), []
    while len(left):
        loneliest = left[meet[np.ix_(left, left)].sum(1).argmin()]
        chosen.append(loneliest)
        left = left[~meet[loneliest, left]]
    return np.array(chosen, np.intp)
