"""One network for each set of training rows."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from culicast.core.errors import InputError
from culicast.core.settings import Team
from culicast.core.teams import Together
from culicast.facade.backbones import create_backbone
from culicast.facade.grades import GRADES, WORST
from culicast.facade.params import Recipe
from culicast.facade.tuning.loop import train


class Tuned(NamedTuple):
    network: Any  # with the last epoch's weights, in fp32 on the CPU, and in eval mode
    losses: list[float]  # each epoch's mean, on the photos that it trained on


def fine_tune(
    photos: Sequence[bytes],
    grades: NDArray[np.integer[Any]],
    training_rows: Sequence[NDArray[np.integer[Any]]],
    recipe: Recipe,
    team: Team,
    together: Together,
) -> list[Tuned]:
    """`photos` are reduced JPEGs. Each job is sent only the photos and grades of its own rows."""
    if recipe.batch < 2 * team.workers:
        raise InputError(
            f"params.yaml: facade.batch is {recipe.batch}, and each worker needs two photos of it. "
            f"Raise it to {2 * team.workers}, or lower facade.team.workers"
        )
    if not all(len(rows) and np.isin(grades[rows], GRADES).all() for rows in training_rows):
        raise InputError("Each network needs photos to train on, all graded from 1 to 5")
    start = create_backbone(recipe, len(GRADES))  # here, so that no worker needs the internet
    # timm starts EfficientNet's five outputs with weights too large for so low a rate to undo.
    start.reset_classifier(len(GRADES))
    jobs = [
        (start, [photos[row] for row in rows], grades[rows].astype(np.int64) - WORST, recipe)
        for rows in training_rows
    ]
    tuned = []
    for weights, losses in together(train, jobs, team):
        network = copy.deepcopy(start).eval()
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        tuned.append(Tuned(network, losses))
    return tuned
