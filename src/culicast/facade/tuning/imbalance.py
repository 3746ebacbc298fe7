"""PCINet's two answers to rare grades. A label is a grade's place on the scale, from 0."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

CLASS_WEIGHTS = (4.5, 1.0, 0.5, 0.5, 1.2)  # from the worst grade to the best
_GAMMA = 2
_KEPT_SHARE = 0.8  # of a common grade; the paper says only "slightly"


def focal_losses(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """One for each photo. Its weight scales the loss, and has no part in how hard it counts as."""
    log_chance = logits.float().log_softmax(1).gather(1, labels[:, None])[:, 0]
    return -weights[labels] * (1 - log_chance.exp()) ** _GAMMA * log_chance


def draw_batches(
    labels: NDArray[np.int64], batch: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """An epoch's rows, as (step, batch), with the grades that are commoner than average thinned.

    The last batch is filled up from the first, so every step has one shape: no worker runs out
    early, BatchNorm never gets a lone photo, and a compiled network is compiled once.
    """
    by_grade = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    average = len(labels) / len(by_grade)
    kept = [
        rng.permutation(rows)[: round(max(average, _KEPT_SHARE * len(rows)))] for rows in by_grade
    ]
    order = rng.permutation(np.concatenate(kept))
    return np.resize(order, (-(-len(order) // batch), batch))
