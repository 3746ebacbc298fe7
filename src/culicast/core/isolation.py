"""Reading users' files in child processes, with limits on time and memory.

On a damaged file, or a small one that unpacks to a huge one, the libraries that read rasters,
workbooks and Parquet may abort, loop for ever or ask for all the memory. Only another process can
survive that and name the file. Children are reused, as one is slow to start.
"""

import atexit
import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from culicast.core.errors import CulicastError, InputError

Result = TypeVar("Result")

CPU_SECONDS, BYTES = 10.0, 512 << 20  # to open a file; its reader may `allow` more
_WAITING_SECONDS = 600  # a deadlock uses no CPU, but neither does a slow network drive
_IDLE_SECONDS = 20
_TOO_SLOW = "reading it does not end"
_CAUSES = {-signal.SIGPROF: _TOO_SLOW, -signal.SIGALRM: _TOO_SLOW}

_idle: list["_Child"] = []
_limits: tuple[float, int] | None = None  # in a child: the CPU seconds and bytes to open its file


class ReaderError(InputError):
    """What went wrong in a library. The caller knows what that means for its kind of file."""


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except CulicastError:
        raise
    except MemoryError as error:
        raise ReaderError("it is too large for the memory") from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{error.strerror}; check that it is there to read") from error
    except Exception as error:  # the libraries raise every kind for a damaged file
        raise ReaderError(" ".join(str(error.__cause__ or error).split())[:200]) from error


def isolated(read: Callable[..., Result], path: Path, *arguments: object) -> Result:
    """`read(path, *arguments)` in a child process. Any failure is an `InputError`."""
    request = CPU_SECONDS, read, path.absolute(), arguments
    try:
        child = _idle.pop()
    except IndexError:
        child = _Child()
    answer = child.ask(request)
    if answer is None and child.answers > 1 and child.status != -signal.SIGPROF:
        child = _Child()  # it had idled out, or an earlier file may have done the damage
        answer = child.ask(request)
    if answer is None:
        raise ReaderError(_CAUSES.get(child.status, "reading it crashes"))
    _idle.append(child)
    result, error = answer
    if error:
        raise error
    return result


def allow(seconds: float, room: int) -> None:
    """In a child, renew the limits, with this much more CPU time and this many more bytes."""
    if _limits is None:
        return
    signal.setitimer(signal.ITIMER_PROF, _limits[0] + seconds)
    signal.setitimer(signal.ITIMER_REAL, _limits[0] + seconds + _WAITING_SECONDS)
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    wanted = _limits[1] + room
    resource.setrlimit(resource.RLIMIT_AS, (min(wanted, most) if most > 0 else wanted, most))


class _Child:
    def __init__(self) -> None:
        self.answers = self.status = 0
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as child; child.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={
                **os.environ,
                "OPENBLAS_NUM_THREADS": "1",
                "GDAL_NUM_THREADS": "1",
                "GDAL_CACHEMAX": "64",
                "ARROW_DEFAULT_MEMORY_POOL": "system",  # its own would reserve all that is allowed
            },
            start_new_session=True,  # Ctrl-C is for the parent, whose end closes the pipe
        )
        if self.ask((CPU_SECONDS, str, Path("/"), ())) is None:
            raise CulicastError(f"The reader of files did not start (status {self.status})")

    def ask(self, request: object) -> Any:
        """None if it has died."""
        try:
            pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.close()
            return None
        self.answers += 1
        return answer

    def close(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._process:
            pass
        self.status = self._process.returncode


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


os.register_at_fork(after_in_child=_idle.clear)


def serve() -> None:
    """A child's life. The timers' signals end it, whatever a library is doing."""
    global _limits
    answers = os.fdopen(os.dup(1), "wb")
    for stream in (1, 2):  # the libraries print their last words
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for timer in _CAUSES:
        signal.signal(-timer, signal.SIG_DFL)
    given = resource.getrlimit(resource.RLIMIT_AS)
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        signal.alarm(0)
        seconds, read, path, arguments = pickle.load(requests)
        held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        try:
            with explained():
                _limits = seconds, held + BYTES + path.stat().st_size
                allow(0, 0)
                answer: object = read(path, *arguments), None
        except CulicastError as error:
            answer = None, error
        resource.setrlimit(resource.RLIMIT_AS, given)
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del answer, arguments
        signal.alarm(_IDLE_SECONDS)
