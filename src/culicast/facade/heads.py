"""A light model on a frozen network's patches.

Wear covers a small part of a photo, and a mean over all patches drowns it in sky and street. So
each head learns where to look as well as what it sees there.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch.nn import functional

from culicast.facade.grades import GRADES
from culicast.facade.scorer import Floats

PARTS = 5  # of the training groups. One head of each layer never sees each, for calibration.
_HEADS = PARTS + 5
_COMPONENTS = 128
_PATCHES_FOR_COMPONENTS = 20_000
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 20, 150, 2_000
_BATCH, _PATCHES_IN_STEP = 32, 256
_RATE, _DECAY, _STEEPNESS = 0.01, 40, 2.5

Integers = NDArray[np.int64]


class Head(NamedTuple):
    """The logits of the grades are `attend(patches, weights) @ mix + biases`."""

    weights: Floats
    mix: Floats
    biases: Floats


def fit_attention(
    patches: NDArray[np.int8],
    rows: Integers,
    grades: Integers,
    parts: Integers,
    widths: Sequence[int],
    seed: int,
) -> tuple[Floats, Floats]:
    """Learn from these `rows` of (photo, patch, feature). Gives weights, and each head's offset."""
    torch.manual_seed(seed)
    layers = np.split(patches, np.cumsum(widths)[:-1], axis=2)
    fitted = [_fit_layer(layer, rows, grades, parts) for layer in layers]
    sides = (block_diag(*(weights[:, side] for weights, _ in fitted)) for side in (0, 1))
    return np.stack(list(sides), axis=1), np.concatenate([offsets for _, offsets in fitted])


def _fit_layer(
    patches: NDArray[np.int8], rows: Integers, grades: Integers, parts: Integers
) -> tuple[Floats, Floats]:
    centre, components = _components(patches, rows)
    photos = torch.empty(len(rows), patches.shape[1], components.shape[1], dtype=torch.half)
    for place, row in enumerate(rows):
        photos[place] = (torch.tensor(patches[row]) - centre) @ components

    above = torch.tensor(grades[:, None] > np.array(GRADES[:-1])).float()
    taught = torch.tensor(parts[:, None] != np.arange(_HEADS))
    weights = (0.02 * torch.randn(components.shape[1], 2, _HEADS)).requires_grad_()
    offsets = torch.zeros(_HEADS, requires_grad=True)
    cuts = torch.tensor(np.array(GRADES[:-1]) + 0.5 - grades.mean()).float().requires_grad_()
    steps = int(np.clip(_EPOCHS * len(rows) // _BATCH, _FEWEST_STEPS, _MOST_STEPS))
    decayed = {"params": [weights], "weight_decay": _DECAY / len(rows) ** 0.5}
    optimiser = torch.optim.AdamW([decayed, {"params": [offsets, cuts], "weight_decay": 0}])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps)
    for _ in range(steps):
        batch = torch.randint(len(rows), (_BATCH,))
        some = photos[batch[:, None], torch.randperm(photos.shape[1])[:_PATCHES_IN_STEP]].float()
        attention, values = (some @ weights.flatten(1)).mT.chunk(2, dim=1)
        scores = (attention.softmax(2) * values).sum(2) + offsets
        # Grades are ordered: each cut asks whether the grade is above it.
        losses = functional.binary_cross_entropy_with_logits(
            _STEEPNESS * (scores[..., None] - cuts),
            above[batch, None].expand(-1, _HEADS, -1),
            reduction="none",
        )
        optimiser.zero_grad()
        (losses.sum(2) * taught[batch]).mean().backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    whole = torch.tensordot(components, weights.detach(), 1)
    return whole.numpy(), (offsets.detach() - centre @ whole[:, 1]).numpy()


def _components(patches: NDArray[np.int8], rows: Integers) -> tuple[torch.Tensor, torch.Tensor]:
    """The training patches' centre and principal axes, half whitened."""
    photo, patch = (
        torch.randint(count, (_PATCHES_FOR_COMPONENTS,)).numpy()
        for count in (len(rows), patches.shape[1])
    )
    sample = torch.tensor(patches[rows[photo], patch]).float()
    variances, axes = torch.linalg.eigh(sample.T.cov())
    spreads = variances[-_COMPONENTS:].clamp(min=1).sqrt()
    return sample.mean(0), axes[:, -_COMPONENTS:] / (spreads * spreads.mean()).sqrt()


def calibrate(
    weights: Floats, offsets: Floats, values: Floats, grades: Integers, parts: Integers
) -> Head:
    """Turn the heads' mean score into chances, from each photo's score by heads that never saw it.

    The log-odds of each grade against the one below it rise with the score, at one slope.
    """
    by_layer = (values + offsets).reshape(len(values), -1, _HEADS)
    unseen = by_layer[np.arange(len(values)), :, parts].mean(axis=1)
    steps = np.array(GRADES) - np.median(GRADES)
    # One more photo, spread over all grades, keeps an absent grade possible and the slope finite.
    truth = np.equal.outer(grades, GRADES) + 1 / (len(grades) * len(GRADES))

    def loss(numbers: Any) -> float:
        logits = numbers[0] * np.outer(unseen, steps) + numbers[1:]
        return -(truth * log_softmax(logits, axis=1)).sum() / len(grades)

    slope, *biases = minimize(loss, np.zeros(1 + len(GRADES))).x
    mix = np.outer(np.full(len(offsets), slope / len(offsets)), steps)
    return Head(weights, mix, np.array(biases) + offsets @ mix)
