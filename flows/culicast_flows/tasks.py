"""How a lifecycle function becomes a Prefect task."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE

from culicast.core.errors import UnreachableError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_RETRY_DELAYS_S = [1.0, 4.0]


def _was_unreachable(_task: Any, _run: Any, state: Any) -> bool:
    """Bad input would only fail again."""
    return isinstance(state.data, UnreachableError)


def step(function: Callable[Arguments, Result], name: str) -> Task[Arguments, Result]:
    # DVC decides what can be skipped, so Prefect caches nothing.
    return Task(
        function,
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(_RETRY_DELAYS_S),
        retry_delay_seconds=_RETRY_DELAYS_S,
        retry_condition_fn=_was_unreachable,
    )
