"""Training `facade`: out-of-sample grades for every photo, and the files that the scorer loads."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from culicast.core.model import Trained, Workshop
from culicast.core.schema import Tables
from culicast.facade import learners, novelty, scorer
from culicast.facade import photos as photo_reader
from culicast.facade.evaluation.gallery import thumbnails
from culicast.facade.evaluation.labels import describe
from culicast.facade.grades import CHANCES
from culicast.facade.groups import UNNAMED
from culicast.facade.params import FacadeParams, Recipe
from culicast.facade.shards import read_photos


def train(tables: Tables, params: FacadeParams, workshop: Workshop) -> Trained:
    photos, shards, recipe = tables["photos"], tables["facades"], params.settled()
    learn = learners.fine_tuned if recipe.epochs else learners.on_frozen
    learned = learn(photos, shards, params, workshop)
    distances = novelty.held_out_distances(learned.summaries, photos["fold"].to_numpy())
    limit = novelty.limit(distances)

    rows = photos.assign(
        prediction=scorer.decide(learned.chances[None], vote=recipe.epochs > 0),
        baseline=_median_of_other_folds(photos),
        **dict(zip(CHANCES, learned.chances.T.round(6), strict=True)),
        unlike=distances > limit,
    )
    predictions = rows.dropna(subset="truth").astype({"truth": int}).reset_index(drop=True)
    predictions["thumbnail"] = thumbnails(
        predictions, lambda photo: read_photos(pd.DataFrame({"photo": [photo]}), shards)[0]
    )
    last_day = photos["taken"].max()
    return Trained(
        weights=scorer_files(learned, recipe, limit),
        features=["image"],
        training=predictions[["photo", "image", "truth", "group", "fold"]],
        predictions=predictions,
        details={
            "method": _method(recipe, params.folds),
            "labels": describe(rows, tables["ratings"]),
            **learned.details,
        },
        notes=_notes(photos),
        data_through=None if pd.isna(last_day) else last_day.date(),
    )


def scorer_files(learned: learners.Learned, recipe: Recipe, limit: float) -> dict[str, bytes]:
    weights, mixes, biases = zip(*learned.heads, strict=True)
    arrays: dict[str, Any] = {"weights": weights, "mixes": mixes, "biases": biases}
    arrays |= {"side": recipe.side, "vote": recipe.epochs > 0, "limit": limit}
    heads = io.BytesIO()
    np.savez(heads, **arrays, **novelty.remember(learned.summaries))
    return {
        scorer.HEADS: heads.getvalue(),
        scorer.PHOTOS: Path(photo_reader.__file__).read_bytes(),
        **{scorer.NETWORK.format(n): each for n, each in enumerate(learned.networks)},
    }


def _median_of_other_folds(photos: pd.DataFrame) -> pd.Series:
    def median(fold: int) -> int:
        return int(photos["truth"][photos["fold"] != fold].quantile(0.5, "lower"))

    return photos["fold"].map({fold: median(fold) for fold in photos["fold"].unique()})


def _method(recipe: Recipe, folds: int) -> str:
    network = f"{'pretrained' if recipe.pretrained else 'random'} {recipe.backbone}"
    if not recipe.epochs:
        return f"Ordinal attention heads on a frozen, {network}, at {recipe.side} pixels."
    return (
        f"A {network} at {recipe.side} pixels, fine-tuned for {recipe.epochs} epochs. Each fold is "
        f"judged by its own network, and the {folds} serve by a vote."
    )


def _notes(photos: pd.DataFrame) -> list[str]:
    notes = []
    if (ties := int(photos["truth"].isna().sum())) > 0:
        notes.append(f"Photos left out because their grades tie: {ties:,}.")
    if (loose := photos["group"].str.startswith(UNNAMED).mean()) > 0.5:
        notes.append(
            f"{loose:.0%} of the photos have no group or building. If several show one building "
            "or street, the scores may be too good; name it with --column group=THEIRS."
        )
    if (largest := photos["group"].value_counts(normalize=True).max()) > 0.5:
        notes.append(
            f"One group holds {largest:.0%} of the photos, so the folds are uneven. Check that no "
            "name of a building is used in several places."
        )
    return notes
