"""Training rows in the form that makes an epoch cheap: merged, scaled and sparse."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from culicast.core.metrics import Floats

Positions = NDArray[np.intp]


class Rows(NamedTuple):
    inputs: sparse.csr_array  # the last column is 1, for the hidden units' biases
    exclusive: int  # no row is non-zero in two of the first this many columns
    repeats: Floats
    targets: Floats  # the share of a row's repeats that are positive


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
    """Constant columns are dropped, two-valued ones are 1 at the rarer, others are standardised."""
    used = np.flatnonzero(repeats)
    first, merged = _distinct(X, used)
    totals = np.bincount(merged, repeats[used])
    targets = np.bincount(merged, (repeats * positive)[used]) / totals

    offsets, scales = np.zeros(X.shape[1]), np.ones(X.shape[1])
    columns = {}
    for source in range(X.shape[1]):
        values = X[first, source].astype(float)
        low, high = values.min(), values.max()
        if low == high:
            continue
        if ((values == low) | (values == high)).all():
            commoner, rarer = (high, low) if (values == high).mean() > 0.5 else (low, high)
            offset, scale = commoner, rarer - commoner
        else:
            offset = np.average(values, weights=totals)
            scale = np.sqrt(np.average((values - offset) ** 2, weights=totals))
        offsets[source], scales[source] = offset, scale
        columns[source] = sparse.csc_array(((values - offset) / scale)[:, None])

    exclusive = _exclusive(columns)
    sources = [*exclusive, *(source for source in columns if source not in exclusive)]
    ones = sparse.csc_array(np.ones((len(first), 1)))
    inputs = sparse.hstack([*map(columns.pop, sources), ones]).tocsr()
    scaling = Scaling(np.array(sources, np.intp), offsets, scales)
    return Rows(inputs, len(exclusive), totals, targets), scaling


def _distinct(X: NDArray[Any], used: Positions) -> tuple[Positions, Positions]:
    """One position for each distinct row, and which of these each used row is.

    They come sorted, so a fit does not depend on the order of the rows. Indicators sort first, so
    that neighbours add to the same sums while those are in the processor's cache.
    """
    keys = np.zeros(len(used), np.int64)
    for column in sorted(X.T, key=lambda column: len(pd.unique(column[used]))):
        codes, values = pd.factorize(column[used], sort=True)
        if (int(keys.max()) + 1) * len(values) >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * len(values) + codes
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    return used[first], merged


def _exclusive(columns: dict[int, sparse.csc_array]) -> list[int]:
    """Many columns of which no two share a row, such as the widest variable's indicators."""
    if not columns:
        return []
    present = sparse.hstack([column.astype(bool) for column in columns.values()])
    meet = (present.T @ present).toarray()
    left, chosen = np.arange(len(columns)), []
    while len(left):
        loneliest = left[meet[np.ix_(left, left)].sum(1).argmin()]
        chosen.append(loneliest)
        left = left[~meet[loneliest, left]]
    return np.array(list(columns))[chosen].tolist()
