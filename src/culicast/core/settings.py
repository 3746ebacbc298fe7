"""The base of everything in `params.yaml`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

Gpus = NonNegativeFloat | Literal["auto"]  # auto: a share of one, if Ray has any


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Resources(Settings):
    """What each Ray task asks for."""

    cpus: int = Field(default=1, ge=1)
    gpus: Gpus = 0.0


class Team(Settings):
    """The workers that train one network together, and what each asks for."""

    workers: int = Field(default=1, ge=1, le=256)
    cpus: int = Field(default=1, ge=1)
    gpus: Gpus = "auto"  # here, a whole one


class ModelParams(Settings):
    seed: int = Field(default=0, ge=0, lt=2**31)
    resources: Resources = Resources()

    def reads(self, input_name: str) -> bool:
        """False for an optional input that is switched off, which then cannot stop a run."""
        return True
