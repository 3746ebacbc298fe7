"""The network's squared errors on the training rows, and their derivatives."""

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from culicast.containers.network.curvature import Curvature
from culicast.containers.network.rows import Rows
from culicast.containers.network.sums import add_slopes
from culicast.core.metrics import Floats

_ROWS_AT_ONCE = 8_192
_LANES = 8  # the compiled loops are fastest over whole vectors


class SquaredErrors:
    def __init__(self, rows: Rows, units: int) -> None:
        self._units, self._width = units, rows.inputs.shape[1]
        self._blocks = [
            (rows.inputs[block], rows.repeats[block], rows.targets[block])
            for block in gen_batches(len(rows.repeats), _ROWS_AT_ONCE)
        ]
        # What no network can remove: equal rows with different outcomes.
        self._within_rows = float(rows.repeats @ (rows.targets * (1 - rows.targets)))

        # All sums go to one buffer, and these say where in it each part of the result is.
        pair_size = -(-_triangle(units) // _LANES) * _LANES
        self._shapes = [
            (_triangle(self._width), pair_size),
            (self._width, units * (units + 2)),
            (units + 2, units + 2),
        ]
        self._ends = np.cumsum([height * width for height, width in self._shapes])
        pairs, singles, output = self._parts(np.arange(self._ends[-1]))
        inner = pairs[_packed(self._width)[:, None, :, None], _packed(units)[None, :, None, :]]
        singles = singles.reshape(-1, units + 2)
        places = np.block([[inner.reshape(len(singles), -1), singles], [singles.T, output]])
        split = rows.exclusive * units
        own = np.arange(split).reshape(-1, units)
        self._gradient_places = places[-1, :-1].copy()
        self._curvature_places = (
            places[own[:, :, None], own[:, None, :]],
            places[own, split:-1],
            places[split:-1, split:-1].copy(),
        )

    def total(self, weights: Floats) -> float:
        return self._within_rows + sum(
            float(repeats @ (self._layers(inputs, weights)[1] - targets) ** 2)
            for inputs, repeats, targets in self._blocks
        )

    def derivatives(self, weights: Floats) -> tuple[Floats, Curvature]:
        """Jᵀe and JᵀJ, where e is the output less the target."""
        sums = np.zeros(self._ends[-1])
        pairs, singles, output = self._parts(sums)
        outer = weights[-self._units - 1 :]
        for inputs, repeats, targets in self._blocks:
            hidden, outputs = self._layers(inputs, weights)
            slopes = np.empty((len(outputs), self._units + 2))
            matrix = (inputs.indptr, inputs.indices, inputs.data)
            errors = outputs - targets
            add_slopes(matrix, hidden, outputs, errors, repeats, outer, pairs, singles, slopes)
            output += slopes.T @ slopes
        return sums[self._gradient_places], Curvature(*map(sums.take, self._curvature_places))

    def _layers(self, inputs: Floats, weights: Floats) -> tuple[Floats, Floats]:
        split = self._width * self._units
        hidden = _logistic(inputs @ weights[:split].reshape(self._width, self._units))
        return hidden, _logistic(hidden @ weights[split:-1] + weights[-1])

    def _parts(self, buffer: NDArray[np.generic]) -> list[Floats]:
        return list(map(np.reshape, np.split(buffer, self._ends[:-1]), self._shapes))


def _logistic(sums: Floats) -> Floats:
    """Several times as fast as SciPy's. The bounds keep products clear of denormal numbers."""
    return 1 / (1 + np.exp(-sums.clip(-100, 100)))


def _triangle(side: int) -> int:
    return side * (side + 1) // 2


def _packed(side: int) -> NDArray[np.intp]:
    """Where each cell of a symmetric matrix is in its lower triangle, stored row by row."""
    places = np.zeros((side, side), np.intp)
    places[np.tril_indices(side)] = np.arange(_triangle(side))
    return np.maximum(places, places.T)
