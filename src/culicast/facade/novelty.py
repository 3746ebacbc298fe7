"""How far a photo may lie from the training photos before its grade means nothing."""

from typing import Any

import numpy as np

from culicast.facade.scorer import Floats, distance

_MOST_KNOWN = 2_000
_USUAL, _MARGIN = 0.95, 1.4  # so that a few stray training photos do not widen the limit


def remember(summaries: Floats) -> dict[str, Any]:
    """What `distance` needs of the training photos."""
    spread = summaries.std(axis=0)
    centre, spread = summaries.mean(axis=0), spread + 0.1 * spread.mean() + 1e-6
    photos = (summaries[:: -(-len(summaries) // _MOST_KNOWN)] - centre) / spread
    return {"centre": centre, "spread": spread, "photos": photos, "squares": (photos**2).sum(1)}


def held_out_distances(summaries: Floats, folds: Any) -> Floats:
    """Of each photo from those of the other folds, as a photo from a new street would lie."""
    distances = np.empty(len(summaries))
    for fold in np.unique(folds):
        distances[folds == fold] = distance(
            summaries[folds == fold], remember(summaries[folds != fold])
        )
    return distances


def limit(distances: Floats) -> float:
    return float(np.quantile(distances, _USUAL) * _MARGIN)
