"""Solving with JᵀJ plus a ridge, and the trace of its inverse.

Inputs that never share a row have no block between them, so JᵀJ starts with a diagonal of small
blocks. These are eliminated first, and only the rest (their Schur complement) is factorised.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from culicast.core.metrics import Floats


class Curvature(NamedTuple):
    """JᵀJ as [[blocks, border], [borderᵀ, rest]], with `blocks` along a diagonal."""

    blocks: Floats  # (exclusive inputs, units, units)
    border: Floats  # (exclusive inputs, units, other weights)
    rest: Floats


class Factor:
    """Cholesky's factor of JᵀJ + ridge * I. Raises LinAlgError if rounding leaves it singular."""

    def __init__(self, curvature: Curvature, ridge: float) -> None:
        blocks, border, rest = curvature
        self._inverses = np.linalg.inv(np.linalg.cholesky(blocks + ridge * np.eye(blocks.shape[1])))
        self._border = self._inverses @ border
        self._flat = self._border.reshape(-1, len(rest))
        # Transposes are Fortran's order, which LAPACK takes without a copy.
        schur = rest.copy().T
        if len(blocks):
            schur = blas.dsyrk(-1, self._flat.T, 1, schur, lower=True, overwrite_c=True)
        schur[np.diag_indices(len(rest))] += ridge
        self._rest, failed = lapack.dpotrf(schur, lower=True, clean=False, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("not positive definite")

    def solve(self, vector: Floats) -> Floats:
        split = len(self._flat)
        top = self._inverses @ vector[:split].reshape(*self._border.shape[:2], 1)
        bottom = lapack.dpotrs(self._rest, vector[split:] - top.ravel() @ self._flat, lower=True)[0]
        top = self._inverses.mT @ (top - self._border @ bottom[:, None])
        return np.append(top, bottom)

    def trace_of_inverse(self) -> float:
        """The sum of squares of the factor's inverse."""
        rest = np.triu(lapack.dtrtri(self._rest, lower=True)[0].T)
        border = (self._inverses.mT @ self._border).reshape(self._flat.shape)
        border = blas.dtrmm(1, rest.T, border.T, lower=True, overwrite_b=True).T
        return float(sum(np.vdot(part, part) for part in (self._inverses, border, rest)))
