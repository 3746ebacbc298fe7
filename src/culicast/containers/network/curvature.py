"""Solving with JᵀJ plus a ridge, and the trace of its inverse.

Inputs that never share a row have no block between them, so JᵀJ starts with a diagonal of small
blocks. Turned to their own axes, these are diagonal for any ridge, and only what they leave of the
rest (the Schur complement) is factorised.
"""

import numpy as np
from scipy.linalg import blas, lapack

from culicast.core.metrics import Floats


class Curvature:
    """JᵀJ as [[blocks, border], [borderᵀ, rest]]. The first two have one layer per input.

    Methods raise LinAlgError if the ridge is lost in rounding. They pass LAPACK transposes, which
    it takes without a copy.
    """

    def __init__(self, blocks: Floats, border: Floats, rest: Floats) -> None:
        spectrum, self._axes = np.linalg.eigh(blocks)
        self._spectrum = spectrum.ravel().clip(0)
        self._border = (self._axes.mT @ border).reshape(-1, len(rest))
        self._rest = rest

    def solve(self, ridge: float, vector: Floats) -> Floats:
        diagonal, split, layers = self._spectrum + ridge, len(self._border), self._axes.shape[:2]
        top = (self._axes.mT @ vector[:split].reshape(*layers, 1)).ravel() / diagonal
        bottom = lapack.dpotrs(self._factor(ridge), vector[split:] - top @ self._border, True)[0]
        top -= self._border @ bottom / diagonal
        return np.append(self._axes @ top.reshape(*layers, 1), bottom)

    def trace_of_inverse(self, ridge: float) -> float:
        diagonal = self._spectrum + ridge
        rest = lapack.dtrtri(self._factor(ridge), lower=True, overwrite_c=True)[0]
        border = blas.dtrmm(1, rest, self._border.T / diagonal, lower=True, overwrite_b=True)
        return float((1 / diagonal).sum() + np.vdot(rest.T, rest.T) + np.vdot(border.T, border.T))

    def log_determinant(self, ridge: float) -> float:
        """Of I + JᵀJ / ridge."""
        pivots = np.append(self._spectrum + ridge, self._factor(ridge).diagonal() ** 2)
        return float(np.log(pivots / ridge).sum())

    def _factor(self, ridge: float) -> Floats:
        """Cholesky's, of the Schur complement."""
        schur = self._rest.copy()
        schur.ravel()[:: len(schur) + 1] += ridge
        if len(self._border):
            scaled = self._border.T / np.sqrt(self._spectrum + ridge)
            blas.dsyrk(-1, scaled, 1, schur.T, lower=True, overwrite_c=True)
        factor, failed = lapack.dpotrf(schur.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("not positive definite")
        return factor
