"""The two ways to learn: a head on a frozen network, or a fine-tuned network for each fold."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from culicast.core.model import Workshop
from culicast.facade import patches
from culicast.facade.grades import GRADES
from culicast.facade.groups import deal_folds
from culicast.facade.heads import PARTS, Head, calibrate, fit_attention
from culicast.facade.networks import frozen_network, tuned_network
from culicast.facade.params import FacadeParams
from culicast.facade.scorer import Floats, attend, softmax, summarise
from culicast.facade.shards import read_photos
from culicast.facade.tuning import fine_tune

_PATCHES_IN_MEMORY, _FEWEST_PATCHES = 1_300_000, 32


@dataclass(frozen=True)
class Learned:
    networks: list[bytes]  # those that serve, each with its head
    heads: list[Head]
    chances: Floats  # for each photo, from a model that never saw its fold
    summaries: Floats  # of each photo, by the first network
    details: dict[str, Any] = field(default_factory=dict)


def _training_rows(photos: pd.DataFrame, folds: int) -> list[Any]:
    """Those outside each fold, and then all."""
    graded = photos["truth"].notna()
    return [np.flatnonzero(graded & (photos["fold"] != fold)) for fold in range(folds + 1)]


def on_frozen(
    photos: pd.DataFrame, shards: pd.DataFrame, params: FacadeParams, workshop: Workshop
) -> Learned:
    recipe = params.settled()
    network, widths = frozen_network(recipe)
    read = patches.cached(
        network, recipe.side, photos, shards, workshop, workshop.cache / "patches"
    )
    sampled, summaries = _sampled(photos["photo"], read, recipe.seed)
    lessons = [
        (
            rows,
            photos["truth"].to_numpy()[rows].astype(int),
            deal_folds(photos.iloc[rows], PARTS, recipe.seed).to_numpy(),
        )
        for rows in _training_rows(photos, params.folds)
    ]
    fitted = workshop(fit_attention, [(sampled, *each, widths, recipe.seed) for each in lessons])

    weights = np.concatenate([each for each, _ in fitted], axis=2)
    attended = np.array([attend(read(photo), weights) for photo in photos["photo"]])
    heads, chances = [], np.empty((len(photos), len(GRADES)))
    for fold, values in enumerate(np.split(attended, len(fitted), axis=1)):
        rows, grades, parts = lessons[fold]
        heads.append(head := calibrate(*fitted[fold], values[rows], grades, parts))
        tested = photos["fold"] == fold
        chances[tested] = softmax(values[tested] @ head.mix + head.biases)
    return Learned([network], heads[-1:], chances, summaries)


def _sampled(ids: pd.Series, read: Any, seed: int) -> tuple[Any, Floats]:
    """As many of each photo's patches as memory allows, and a summary of all of them."""
    random, first = np.random.default_rng(seed), read(ids.iloc[0])
    kept = min(len(first), max(_FEWEST_PATCHES, _PATCHES_IN_MEMORY // len(ids)))
    sampled = np.empty((len(ids), kept, first.shape[1]), first.dtype)
    summaries = np.empty((len(ids), first.shape[1]), np.float32)
    for row, each in enumerate(map(read, ids)):
        sampled[row], summaries[row] = each[random.permutation(len(each))[:kept]], summarise(each)
    return sampled, summaries


def fine_tuned(
    photos: pd.DataFrame, shards: pd.DataFrame, params: FacadeParams, workshop: Workshop
) -> Learned:
    recipe, training = params.settled(), _training_rows(photos, params.folds)[:-1]
    jpegs, grades = read_photos(photos, shards), photos["truth"].fillna(0).to_numpy(int)
    tuned = fine_tune(jpegs, grades, training, recipe, params.team, workshop.together)
    networks, heads = zip(*(tuned_network(t.network, recipe.side) for t in tuned), strict=True)

    def seen(fold: int, rows: pd.DataFrame) -> list[Any]:
        return list(patches.seen_by(networks[fold], recipe.side, rows, shards, workshop))

    chances = np.empty((len(photos), len(GRADES)))
    for fold, head in enumerate(heads):
        tested = photos["fold"] == fold
        values = np.array([attend(each, head.weights) for each in seen(fold, photos[tested])])
        chances[tested] = softmax(values @ head.mix + head.biases)
    summaries = np.array([summarise(each) for each in seen(0, photos)])
    losses = [np.round(each.losses, 4).tolist() for each in tuned]
    return Learned(list(networks), list(heads), chances, summaries, {"losses": losses})
