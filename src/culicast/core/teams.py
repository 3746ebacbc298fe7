"""Training loops that several workers run together."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from culicast.core.settings import Team

Result = TypeVar("Result")


class Worker:
    """What a loop knows of where it runs. This one is alone, in the calling process."""


class Together(Protocol):
    """Runs `loop(worker, *job)` on a team for each job, and gives each first worker's result."""

    def __call__(
        self, loop: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], team: Team
    ) -> list[Result]: ...


def alone(loop: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], team: Team) -> list[Result]:
    """The `Together` for a notebook."""
    return [loop(Worker(), *job) for job in jobs]
