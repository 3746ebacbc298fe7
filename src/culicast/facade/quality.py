"""What can be measured of a photo without a model: sharpness, brightness, and its rough look."""

import base64
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from culicast.facade.photos import pixels

LOOK_SIDE = 32
_SIDE = 256


def measure(jpeg: bytes) -> dict[str, Any]:
    """`brightness` is that of its brightest tenth, from 0 to 1, so a shaded wall is not dark.

    `sharpness` is its strongest fine detail as a share of its contrast, so a plain wall with a few
    crisp edges is not blurred.
    """
    picture = Image.fromarray(pixels(jpeg, _SIDE)).convert("L")
    grey = np.asarray(picture, np.float32) / 255
    around = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
    detail = np.quantile(np.abs(grey[1:-1, 1:-1] - around / 4), 0.99)
    darkest, bright, brightest = np.quantile(grey, [0.01, 0.9, 0.99])
    look = picture.resize((LOOK_SIDE, LOOK_SIDE), Image.Resampling.LANCZOS).tobytes()
    return {
        "sharpness": round(float(detail / max(brightest - darkest, 0.1)), 4),
        "brightness": round(float(bright), 4),
        "look": base64.b64encode(look).decode(),
    }


def looks(stored: Iterable[str]) -> NDArray[np.uint8]:
    """As (photo, y, x)."""
    greys = b"".join(map(base64.b64decode, stored))
    return np.frombuffer(greys, np.uint8).reshape(-1, LOOK_SIDE, LOOK_SIDE)
