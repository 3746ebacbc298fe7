"""Reading a raster so that a damaged one is refused by name."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from culicast.core import isolation
from culicast.core.errors import InputError

Result = TypeVar("Result")

_CPU_SECONDS_PER_PIXEL, _BYTES_PER_PIXEL = 0.5e-6, 40


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        with isolation.explained():
            yield
    except isolation.ReaderError as error:
        raise InputError(
            f"{name}: it is cut off or corrupt ({error}); download or export it again"
        ) from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def isolated(name: str, read: Callable[..., Result], path: Path, *arguments: object) -> Result:
    with naming(name):
        return isolation.isolated(read, path, *arguments)


def allow(pixels: int) -> None:
    isolation.allow(pixels * _CPU_SECONDS_PER_PIXEL, pixels * _BYTES_PER_PIXEL)
