"""Passes over the rows, compiled. The Jacobian J is never stored.

The weights are one vector: each input's weight to every hidden unit, then the output's weights
and its bias. A row of J is the inputs times d, then g, where d and g are the output's slopes
against the hidden units' sums and against the output's weights. So the block of JᵀJ for inputs i
and j is the sum of x_i * x_j * d dᵀ: symmetric, and untouched by a row where either input is 0.

`outer`, the output's weights without its bias, is a tuple because the compiler then knows the
number of units, and unrolls the short loops.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from culicast.core.metrics import Floats

Sparse = tuple[NDArray[np.uintp], NDArray[np.uint16], Floats]  # CSR: row starts, columns, values
LANES = 8
# Not "nnan" or "ninf": a step that overflows must be seen to fail.
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


@intrinsic
def _scale_lanes(
    _: Any, target: Any, at: Any, factor: Any, source: Any, start: Any, add: Any
) -> Any:
    """Write or add `factor` times 8 values of `source` to `target`, at flat positions.

    Numba leaves loops this short as scalar code, which is slower.
    """

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)

        def address(array: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, given[array]).data
            return builder.bitcast(builder.gep(data, [given[array + 1]]), vector.as_pointer())

        factors = vector(None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, given[2], ir.IntType(32)(lane))
        scaled = builder.fmul(factors, builder.load(address(3), align=8), flags=["contract"])
        added = builder.fadd(scaled, builder.load(address(0), align=8), flags=["contract"])
        builder.store(builder.select(given[5], added, scaled), address(0), align=8)

    return numba.void(target, numba.intp, numba.float64, source, numba.intp, numba.bool_), generate


@_compiled
def padded(count: int) -> int:
    """The room that this many values take as whole vectors."""
    return (count + LANES - 1) // LANES * LANES


@_compiled
def negative_sums(inputs: Sparse, weights: Floats, outer: tuple[float, ...]) -> Floats:
    """What each hidden unit takes the exponential of. `weights` ends in a spare vector."""
    starts, columns, values = inputs
    rows, units = len(starts) - 1, len(outer)
    sums, own = np.empty(rows * units + LANES), np.empty(padded(units))
    for row in range(rows):
        for k in range(0, units, LANES):
            for a in range(starts[row], starts[row + 1]):
                place = columns[a] * units + k
                _scale_lanes(own, k, values[a], weights, place, a != starts[row])
            _scale_lanes(sums, row * units + k, -1.0, own, k, False)
    return sums[: rows * units].reshape(rows, units)


@_compiled
def add_slopes(
    inputs: Sparse,
    repeats: Floats,
    targets: Floats,
    hidden: Floats,
    outputs: Floats,
    outer: tuple[float, ...],
    pairs: Floats,
    singles: Floats,
) -> Floats:
    """Add each row to `pairs` and `singles`, and return its g and its error.

    `pairs` has the lower triangles of the blocks for j <= i. `singles[i]` is input i's weights
    against g and the error. Both have `padded` rows. All are weighted so as to count the repeats.
    """
    starts, columns, values = inputs
    rows, units = len(outputs), len(outer)
    wide = units + 2
    pair_size, single_size = padded(units * (units + 1) // 2), padded(units * wide)
    # A vector may run past the end of what it writes; the next one overwrites the excess.
    d, g = np.zeros(rows * units + LANES), np.zeros(rows * wide + LANES)
    dd, dg = np.zeros(pair_size + LANES), np.zeros(single_size + LANES)
    d_rows, g_rows = d[: rows * units].reshape(rows, units), g[: rows * wide].reshape(rows, wide)
    for row in range(rows):
        root = np.sqrt(repeats[row])
        slope = root * outputs[row] * (1 - outputs[row])
        for h in range(units):
            g_rows[row, h] = slope * hidden[row, h]
            d_rows[row, h] = g_rows[row, h] * outer[h] * (1 - hidden[row, h])
        g_rows[row, units], g_rows[row, units + 1] = slope, root * (outputs[row] - targets[row])
    for row in range(rows):
        for h in range(units):
            for k in range(0, h + 1, LANES):
                _scale_lanes(dd, h * (h + 1) // 2 + k, d_rows[row, h], d, row * units + k, False)
            for k in range(0, wide, LANES):
                _scale_lanes(dg, h * wide + k, d_rows[row, h], g, row * wide + k, False)
        for a in range(starts[row], starts[row + 1]):
            i, x = columns[a], values[a]
            for k in range(0, single_size, LANES):
                _scale_lanes(singles, i * single_size + k, x, dg, k, True)
            for b in range(starts[row], a + np.uintp(1)):
                pair, product = i * (i + 1) // 2 + columns[b], x * values[b]
                for k in range(0, pair_size, LANES):
                    _scale_lanes(pairs, pair * pair_size + k, product, dd, k, True)
    return g_rows
