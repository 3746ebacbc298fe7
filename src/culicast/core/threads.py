"""Work that lets go of the interpreter, such as reading images, on several cores."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Job = TypeVar("Job")
Result = TypeVar("Result")
_MOST_THREADS = 4  # each holds an image or two, and memory must not grow with the machine


def usable_threads() -> int:
    return min(_MOST_THREADS, len(os.sched_getaffinity(0)))


def side_by_side(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    title: str = "",
    threads: int | None = None,
) -> list[Result]:
    """Keeps their order. The first failure drops the jobs that have not begun."""
    listed = list(jobs)
    with ThreadPoolExecutor(threads or usable_threads()) as pool:
        return list(with_progress(pool.map(work, listed), title, len(listed)))


def streamed(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """As `side_by_side`, but it works only a little ahead of its reader, so memory stays flat."""
    threads = usable_threads()
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Result]] = deque()
        for job in jobs:
            ahead.append(pool.submit(work, job))
            if len(ahead) > 4 * threads:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def with_progress(results: Iterable[Result], title: str, total: int) -> Iterable[Result]:
    """With a title, a terminal shows a progress bar where Culicast's messages go."""
    handlers = logging.getLogger("culicast").handlers
    console = Console(file=getattr(handlers[0], "stream", None) if handlers else sys.stderr)
    shown = title and total and console.is_terminal
    return track(results, title, total, console=console) if shown else results
