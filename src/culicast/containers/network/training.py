"""Levenberg-Marquardt on beta * E_D + alpha * E_W, with MacKay's evidence updates."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from culicast.containers.network.errors import SquaredErrors
from culicast.containers.network.rows import Rows
from culicast.core.metrics import Floats

FIRST_DAMPING, LAST_DAMPING, LEAST_GRADIENT = 0.005, 1e10, 1e-7
FIRST_ALPHA, FIRST_BETA = 0.01, 1.0
LEAST_DAMPING = 1e-20  # at 0 it could never rise again
_NEXT_TO_NOTHING = 1e-12
_COLLAPSED_GAMMA = 2  # a constant output takes one weight
_SETTLING_EPOCHS = 5
_FEW_WEIGHTS = 10
_LIBRARIES = ThreadpoolController()


class Fit(NamedTuple):
    weights: Floats
    alpha: float
    beta: float
    gamma: float  # how many weights the data determine
    epochs: int
    log_evidence: float  # but for a constant


def train(rows: Rows, units: int, start: Floats, max_epochs: int) -> Fit:
    errors, count = SquaredErrors(rows, units), float(rows.repeats.sum())
    # Threads only slow matrices this small, and would make the result depend on the machine.
    with _LIBRARIES.limit(limits=1, user_api="blas"):
        fit = _minimise(errors, start, count, max_epochs, settling=0)
        # Until the network has found a rule, the evidence says that there is none: alpha grows,
        # and takes every weight to 0. A second try gets a head start, which lets it fit noise too.
        if fit.gamma < _COLLAPSED_GAMMA:
            second = _minimise(errors, start, count, max_epochs, _SETTLING_EPOCHS)
            # The evidence flatters a network with enough weights to learn its rows by heart.
            if second.log_evidence > fit.log_evidence and second.gamma < max(
                _FEW_WEIGHTS, count / 3
            ):
                return second
        return fit


def _minimise(
    errors: SquaredErrors, start: Floats, rows: float, max_epochs: int, settling: int
) -> Fit:
    """For the first `settling` epochs, alpha and beta stay as they start."""
    alpha, beta, gamma, damping = FIRST_ALPHA, FIRST_BETA, float(len(start)), FIRST_DAMPING
    point, epochs = errors.at(start), 0
    slope, curvature = errors.derivatives(point)
    while epochs < max_epochs:
        half_gradient = beta * slope + alpha * point.weights
        if 2 * np.linalg.norm(half_gradient) < LEAST_GRADIENT:
            break
        objective = beta * point.data_error + alpha * point.weight_error
        while damping < LAST_DAMPING:
            with suppress(np.linalg.LinAlgError):
                step = curvature.solve((alpha + damping) / beta, half_gradient / beta)
                trial = errors.at(point.weights - step)
                if beta * trial.data_error + alpha * trial.weight_error < objective:
                    break
            damping *= 10
        else:
            break
        point, damping, epochs = trial, max(damping * 0.1, LEAST_DAMPING), epochs + 1
        if point.data_error < _NEXT_TO_NOTHING * rows:
            break  # a perfect fit: beta would run off to infinity
        slope, curvature = errors.derivatives(point)
        if epochs > settling:
            with suppress(np.linalg.LinAlgError):
                gamma = len(start) - alpha / beta * curvature.trace_of_inverse(alpha / beta)
            # Gamma is above 0 but for rounding, and below the rows unless they weigh under 1.
            gamma = min(max(gamma, _NEXT_TO_NOTHING), rows * (1 - _NEXT_TO_NOTHING))
            alpha = gamma / (2 * max(point.weight_error, _NEXT_TO_NOTHING))
            beta = (rows - gamma) / (2 * point.data_error)
    log_evidence = -np.inf
    with suppress(np.linalg.LinAlgError):
        log_evidence = (rows * np.log(beta) - curvature.log_determinant(alpha / beta)) / 2
        log_evidence -= beta * point.data_error + alpha * point.weight_error
    return Fit(point.weights, alpha, beta, gamma, epochs, log_evidence)
