"""The `facade` section of `params.yaml`, and the recipes that fill it in."""

from dataclasses import dataclass, fields, replace
from typing import Annotated, Literal

from pydantic import Field

from culicast.core.settings import ModelParams, Team
from culicast.facade.photos import LARGEST_VIEW

Auto = Literal["auto"]  # as the recipe has it


@dataclass(frozen=True)
class Recipe:
    backbone: str  # as timm names it
    side: int  # of the square that it sees, in pixels
    epochs: int  # with none, the backbone is frozen
    pretrained: bool = True
    batch: int = 16
    learning_rate: float = 1e-5
    seed: int = 0


RECIPES = {
    "best": Recipe("vit_small_patch14_dinov2.lvd142m", side=504, epochs=0),
    "paper": Recipe("tf_efficientnetv2_s.in21k_ft_in1k", side=384, epochs=50),
}


class FacadeParams(ModelParams):
    recipe: Literal["best", "paper"] = "best"
    backbone: Annotated[str, Field(min_length=1)] = "auto"
    side: Annotated[int, Field(ge=32, le=LARGEST_VIEW, multiple_of=2)] | Auto = "auto"
    epochs: Annotated[int, Field(ge=0, le=1000)] | Auto = "auto"
    pretrained: bool = True
    batch: int = Field(default=16, ge=2, le=4096)
    learning_rate: float = Field(default=1e-5, gt=0, le=1)
    folds: int = Field(default=5, ge=2, le=20)
    team: Team = Team()

    def settled(self) -> Recipe:
        chosen = {field.name: getattr(self, field.name) for field in fields(Recipe)}
        return replace(RECIPES[self.recipe], **{k: v for k, v in chosen.items() if v != "auto"})
