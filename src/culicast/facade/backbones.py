"""Networks from timm."""

from contextlib import suppress
from functools import partial
from typing import Any

import timm
import torch

from culicast.core.errors import InputError, UnreachableError
from culicast.facade.params import Recipe


def create_backbone(recipe: Recipe, classes: int = 0) -> Any:
    """With no `pretrained`, nothing is downloaded, and the seed decides every weight."""
    torch.manual_seed(recipe.seed)
    create = partial(timm.create_model, recipe.backbone, recipe.pretrained, num_classes=classes)
    try:
        # Transformers need to know their input's size, and convolutional networks refuse it.
        with suppress(TypeError):
            return create(img_size=recipe.side)
        return create()
    except OSError as error:
        raise UnreachableError(
            f"The weights of {recipe.backbone} could not be fetched from Hugging Face. Connect "
            "once, or name a folder that has them, as in facade.backbone=local-dir:/path"
        ) from error
    except RuntimeError as error:
        raise InputError(f"params.yaml: facade.backbone: {error}") from error


def normalisation(network: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean and spread that its weights expect, for (batch, 3, y, x) pixels of 0 to 255."""
    mean, spread = (torch.tensor(network.pretrained_cfg[key]) * 255 for key in ("mean", "std"))
    return mean.view(1, 3, 1, 1), spread.view(1, 3, 1, 1)
