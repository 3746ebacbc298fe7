"""Sums over the rows, compiled. The Jacobian J is never stored.

The weights are one vector: each input's weight to every hidden unit, then the output's weights
and its bias. A row of J is the inputs times d, then g, where d and g are the output's slopes
against the hidden units' sums and against the output's weights. So the block of JᵀJ for inputs i
and j is the sum of x_i * x_j * d dᵀ: symmetric, and untouched by a row where either input is 0.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from culicast.core.metrics import Floats

Indices = NDArray[np.int32]
Sparse = tuple[Indices, Indices, Floats]  # a CSR matrix: row starts, columns, values
# Not "nnan" or "ninf": a step that overflows must be seen to fail.
_compiled = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"}
)


@_compiled
def add_slopes(
    inputs: Sparse,
    hidden: Floats,
    outputs: Floats,
    errors: Floats,
    repeats: Floats,
    outer: Floats,
    pairs: Floats,
    singles: Floats,
    slopes: Floats,
) -> None:
    """Add each row to `pairs` and `singles`, and write its g and its error to `slopes`.

    `pairs[i, j]` for j <= i, packed, is the lower triangle of that block. `singles[i]` is input
    i's weights against g and the error. All are weighted so that products count the repeats.
    """
    starts, columns, values = inputs
    units = hidden.shape[1]
    d, dd, dg = np.empty(units), np.zeros(pairs.shape[1]), np.empty(singles.shape[1])
    for row in range(len(outputs)):
        root = np.sqrt(repeats[row])
        slope = root * outputs[row] * (1 - outputs[row])
        for h in range(units):
            slopes[row, h] = slope * hidden[row, h]
            d[h] = slopes[row, h] * outer[h] * (1 - hidden[row, h])
        slopes[row, units], slopes[row, units + 1] = slope, root * errors[row]
        for h in range(units):
            for k in range(h + 1):
                dd[np.uintp(h * (h + 1) // 2 + k)] = d[h] * d[k]
            for k in range(units + 2):
                dg[np.uintp(h * (units + 2) + k)] = d[h] * slopes[row, k]
        for a in range(starts[row], starts[row + 1]):
            i, x = np.uintp(columns[a]), values[a]
            for k in range(len(dg)):
                singles[i, k] += x * dg[k]
            first = columns[a] * (columns[a] + 1) // 2
            for b in range(starts[row], a + 1):
                pair, product = np.uintp(first + columns[b]), x * values[b]
                for k in range(len(dd)):
                    pairs[pair, k] += product * dd[k]
