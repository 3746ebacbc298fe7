"""A few small pictures for each size of error."""

import base64
import io
from collections.abc import Callable

import numpy as np
import pandas as pd
from PIL import Image

_PER_SIZE = 8
_LONG_SIDE = 240


def error_sizes(predictions: pd.DataFrame) -> pd.Series:
    """0, 1, or 2 for two grades or more."""
    return (predictions["prediction"] - predictions["truth"]).abs().clip(upper=2)


def thumbnails(predictions: pd.DataFrame, read: Callable[[str], bytes]) -> pd.Series:
    """Image addresses that hold the image, for a seeded sample of rows; missing for the rest."""
    rows = predictions.reset_index(drop=True)
    shuffled = rows.sort_values("photo").sample(frac=1, random_state=np.random.default_rng(0))
    chosen = shuffled.groupby(error_sizes(shuffled)).head(_PER_SIZE)
    made = {row.Index: _thumbnail(read(row.photo), row.aspect) for row in chosen.itertuples()}
    return pd.Series(made, rows.index, "str", name="thumbnail").set_axis(predictions.index)


def _thumbnail(jpeg: bytes, aspect: float) -> str:
    width, height = (max(1, round(_LONG_SIDE * min(1, side))) for side in (aspect, 1 / aspect))
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        small = image.resize((width, height), Image.Resampling.LANCZOS)
    small.info = {}  # these are people's homes: nothing but the pixels goes into a report
    written = io.BytesIO()
    small.save(written, "JPEG", quality=75)
    return "data:image/jpeg;base64," + base64.b64encode(written.getvalue()).decode()
