"""How a lifecycle function becomes a Prefect task."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import deployment

from culicast.core.errors import UnreachableError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_ATTENDED_DELAYS_S = [1.0, 4.0]
_UNATTENDED_DELAYS_S = [30.0, 180.0, 900.0]


def _was_unreachable(_task: Any, _run: Any, state: Any) -> bool:
    """Bad input would only fail again."""
    return isinstance(state.data, UnreachableError)


def step(function: Callable[Arguments, Result], name: str) -> Task[Arguments, Result]:
    delays = _UNATTENDED_DELAYS_S if deployment.id else _ATTENDED_DELAYS_S
    # DVC decides what can be skipped, so Prefect caches nothing.
    return Task(
        function,
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(delays),
        retry_delay_seconds=delays,
        retry_condition_fn=_was_unreachable,
    )
