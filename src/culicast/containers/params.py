"""The `containers` section of `params.yaml`."""

from typing import Literal

from pydantic import Field, PositiveInt

from culicast.core.settings import ModelParams

Candidate = Literal["network", "logistic", "trees"]


class ContainerParams(ModelParams):
    recipe: Literal["best", "paper"] = "best"
    sensitivity: float = Field(default=0.8, gt=0, le=1)
    trusted: tuple[str, ...] = ()
    folds: int = Field(default=5, ge=3, le=10)
    candidates: tuple[Candidate, ...] = Field(
        default=("network", "logistic", "trees"), min_length=1
    )
    variables: tuple[PositiveInt, ...] = ()
    max_rows: int = Field(default=100_000, ge=1000)
