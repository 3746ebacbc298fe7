"""Training loops that several workers run together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from culicast.core.settings import Gpus, Team

Result = TypeVar("Result")


@dataclass(frozen=True)
class Worker:
    """What a loop knows of where it runs. This one keeps no checkpoints, as nothing restarts it.

    In a team of several, torch's default process group joins them.
    """

    rank: int = 0
    workers: int = 1
    gpus: Gpus = "auto"

    def checkpoint(self, write: Callable[[Path], object]) -> None:
        """The whole team calls this together, and the first worker's file is kept."""

    def resume(self, read: Callable[[Path], object]) -> None:
        """Hands over the file of this job's last checkpoint, if there is one."""


class Together(Protocol):
    """Runs `loop(worker, *job)` on a team for each job, and gives each first worker's result.

    Ray Train takes no tensors in a result, so give arrays.
    """

    def __call__(
        self, loop: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], team: Team
    ) -> list[Result]: ...


def alone(loop: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], team: Team) -> list[Result]:
    """The `Together` for a notebook: one worker, in the calling process and with its threads."""
    return [loop(Worker(gpus=team.gpus), *job) for job in jobs]
