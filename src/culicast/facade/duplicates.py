"""Finding photos that are all but the same: saved again, resized, brightened, cropped or turned."""

from functools import cache, partial
from itertools import filterfalse, islice, product

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from culicast.facade.quality import LOOK_SIDE

Floats = NDArray[np.float32]
Span = tuple[float, float]  # the part of a side that a crop keeps

_WHOLE, _MIDDLE = ((0.0, 1.0),), ((0.07, 0.93),)
_TRIMS = (0, 0.025, 0.05, 0.075, 0.1)
_CROPS = tuple((start, 1 - end) for start, end in product(_TRIMS, repeat=2))
# Cosine waves across each side, and the least correlation of two photos' strengths of them. A few
# waves survive a crop and find the suspects; many tell two views of like streets apart.
_COARSE, _SUSPECT = 6, 0.6
_FINE, _ALIKE = 16, 0.96
_SUSPECTS = 4
_AT_ONCE = 1_000_000


def link_near_duplicates(looks: NDArray[np.uint8], linked: DisjointSet) -> None:
    """`linked` holds the photos' positions. Those that it has joined are not compared again."""
    upright = looks - looks.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    turned = [upright[:, :, ::-1], *(np.rot90(upright, turns, (1, 2)) for turns in range(4))]
    views = [*((each, _WHOLE) for each in turned), (upright, _MIDDLE)]
    coarse = np.stack([_detail(each, span, _COARSE)[:, 0] for each, span in views])
    whole = _detail(upright, _WHOLE, _COARSE)[:, 0]
    step = max(1, _AT_ONCE // len(looks))
    for start in range(0, len(looks), step):
        alike = coarse[:, start : start + step] @ whole.T  # (view, photo, other)
        for photo, row in enumerate(alike.max(axis=0), start):
            suspects = np.flatnonzero(row >= _SUSPECT)
            likeliest = suspects[np.argsort(-row[suspects])].tolist()
            for other in islice(
                filterfalse(partial(linked.connected, photo), likeliest), _SUSPECTS
            ):
                view, _ = views[alike[:, photo - start, other].argmax()]
                if _likeness(view[photo], upright[other]) >= _ALIKE:
                    linked.merge(photo, other)


def _likeness(look: Floats, other: Floats) -> float:
    """Of `other` with the crop of `look` that fits it best."""
    crops, whole = _detail(look[None], _CROPS, _FINE), _detail(other[None], _WHOLE, _FINE)
    return float((crops[0] @ whole[0, 0]).max())


def _detail(looks: Floats, spans: tuple[Span, ...], count: int) -> Floats:
    """Unit vectors, as (photo, crop, wave). Short waves weigh most: every photo has sky on top."""
    waves = _waves(spans, count)
    strengths = (waves @ looks @ waves.T).reshape(len(looks), len(spans), count, len(spans), count)
    weights = np.hypot(*np.indices((count, count), np.float32))
    detail = (strengths.swapaxes(2, 3) * weights).reshape(len(looks), len(spans) ** 2, -1)
    return detail / (np.sqrt(np.vecdot(detail, detail))[..., None] + 1e-3)


@cache
def _waves(spans: tuple[Span, ...], count: int) -> Floats:
    """Each wave's integral over each pixel, for each span."""
    sides = np.linspace(0, 1, LOOK_SIDE + 1)
    edges = (np.clip((sides - start) / (end - start), 0, 1) for start, end in spans)
    integrals = [np.diff(each * np.sinc(np.outer(range(count), each))) for each in edges]
    return np.concatenate(integrals).astype(np.float32)
