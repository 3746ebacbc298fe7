"""Flips, quarter turns and blur: drawn for each photo, and applied to a whole batch at once."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_TURNED_SHARE = 2 / 3  # of 0°, 90° and -90°
_SIGMAS = 0.1, 5.0
_TAPS = 5


def draw_changes(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float32]:
    """For each photo: whether to transpose it, to flip y and to flip x, then its blur's kernel.

    A quarter turn is a transposition and a flip. As each flip is drawn at even odds anyway, the
    direction of the turn needs no draw of its own.
    """
    moves = rng.random((*shape, 3)) < (_TURNED_SHARE, 0.5, 0.5)
    sigma = rng.uniform(*_SIGMAS, (*shape, 1))
    bell = np.exp(-0.5 * ((np.arange(_TAPS) - _TAPS // 2) / sigma) ** 2)
    bell[bell < 1e-9] = 0  # a CPU is slow on denormal numbers
    return np.concatenate([moves, bell / bell.sum(-1, keepdims=True)], -1).astype(np.float32)


def augment(photos: Tensor, changes: Tensor) -> Tensor:
    """From (batch, y, x, 3) bytes to (batch, 3, y, x) floats, still of 0 to 255."""
    transpose, flip_y, flip_x, *kernel = changes.T[..., None, None, None]
    photos = torch.where(transpose > 0, photos.transpose(1, 2), photos)
    photos = torch.where(flip_y > 0, photos.flip(1), photos)
    photos = torch.where(flip_x > 0, photos.flip(2), photos)
    side = photos.shape[1]
    images = torch.nn.functional.pad(
        photos.permute(0, 3, 1, 2).float(), [_TAPS // 2] * 4, "reflect"
    )
    for axis in (2, 3):
        blurred = kernel[0] * images.narrow(axis, 0, side)
        for shift in range(1, _TAPS):
            blurred.addcmul_(kernel[shift], images.narrow(axis, shift, side))
        images = blurred
    return images
