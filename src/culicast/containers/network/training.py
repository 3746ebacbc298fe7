"""Levenberg-Marquardt on beta * E_D + alpha * E_W, with MacKay's evidence updates."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from culicast.containers.network.curvature import Factor
from culicast.containers.network.errors import SquaredErrors
from culicast.containers.network.rows import Rows
from culicast.core.metrics import Floats

FIRST_DAMPING, LAST_DAMPING, LEAST_GRADIENT = 0.005, 1e10, 1e-7
FIRST_ALPHA, FIRST_BETA = 0.01, 1.0
LEAST_DAMPING = 1e-20  # at 0 it could never rise again
_NEXT_TO_NOTHING = 1e-12
_COLLAPSED_GAMMA = 2  # a constant output takes one weight
_SETTLING_EPOCHS = 5
_LIBRARIES = ThreadpoolController()


class Fit(NamedTuple):
    weights: Floats
    alpha: float
    beta: float
    gamma: float  # how many weights the data determine
    epochs: int


def train(rows: Rows, units: int, start: Floats, max_epochs: int) -> Fit:
    errors, count = SquaredErrors(rows, units), rows.repeats.sum()
    # Threads only slow matrices this small, and would make the result depend on the machine.
    with _LIBRARIES.limit(limits=1, user_api="blas"):
        fit = _minimise(errors, start, count, max_epochs, settling=0)
        # Until the network has found a rule, the evidence says that there is none: alpha grows,
        # and takes every weight to 0. A second try gets a head start.
        if fit.gamma < _COLLAPSED_GAMMA:
            return _minimise(errors, start, count, max_epochs, _SETTLING_EPOCHS)
        return fit


def _minimise(
    errors: SquaredErrors, weights: Floats, rows: float, max_epochs: int, settling: int
) -> Fit:
    """For the first `settling` epochs, alpha and beta stay as they start."""
    alpha, beta, gamma, damping = FIRST_ALPHA, FIRST_BETA, float(len(weights)), FIRST_DAMPING
    data_error, weight_error = errors.total(weights), float(weights @ weights)
    slope, curvature = errors.derivatives(weights)
    epochs = 0
    while epochs < max_epochs:
        half_gradient = beta * slope + alpha * weights
        if 2 * np.linalg.norm(half_gradient) < LEAST_GRADIENT:
            break
        objective = beta * data_error + alpha * weight_error
        while damping < LAST_DAMPING:
            with suppress(np.linalg.LinAlgError):
                factor = Factor(curvature, (alpha + damping) / beta)
                trial = weights - factor.solve(half_gradient / beta)
                data_error, weight_error = errors.total(trial), float(trial @ trial)
                if beta * data_error + alpha * weight_error < objective:
                    break
            damping *= 10
        else:
            break
        weights, damping, epochs = trial, max(damping * 0.1, LEAST_DAMPING), epochs + 1
        if data_error < _NEXT_TO_NOTHING * rows:
            break  # a perfect fit: beta would run off to infinity
        slope, curvature = errors.derivatives(weights)
        if epochs > settling:
            with suppress(np.linalg.LinAlgError):
                ridge = alpha / beta
                gamma = len(weights) - ridge * Factor(curvature, ridge).trace_of_inverse()
            # Gamma is above 0 but for rounding, and below the rows unless they weigh under 1.
            gamma = float(np.clip(gamma, _NEXT_TO_NOTHING, rows * (1 - _NEXT_TO_NOTHING)))
            alpha, beta = (
                gamma / (2 * max(weight_error, _NEXT_TO_NOTHING)),
                (rows - gamma) / (2 * data_error),
            )
    return Fit(weights, alpha, beta, gamma, epochs)
