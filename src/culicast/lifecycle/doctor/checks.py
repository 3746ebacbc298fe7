"""Running checks side by side. Each has a process, since the tools' clients can hang or abort."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Literal, cast

from culicast.core.errors import CulicastError
from culicast.lifecycle.masking import masked

REQUEST_S = 10
_LONGEST_ERROR = 300
_ONE_TRY = {
    "AWS_MAX_ATTEMPTS": "1",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(REQUEST_S),
}


class Caution(Exception):
    """It works, or may, but deserves a look."""


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], str]  # tells what it found
    remedy: str  # for errors that are not ours, and so name none


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str


def run_all(checks: Sequence[Check], timeout_s: float) -> list[Finding]:
    deadline, findings = time.monotonic() + timeout_s, []
    with ExitStack() as stack:
        answers = [stack.enter_context(_started(check)) for check in checks]
        for check, answer in zip(checks, answers, strict=True):
            try:
                answered = answer.poll(max(0, deadline - time.monotonic()))
                late = _failed(check, f"No answer in {timeout_s:g} s")
                findings.append(answer.recv() if answered else late)
            except EOFError:
                findings.append(_failed(check, "Its client crashed"))
    return findings


@contextmanager
def _started(check: Check) -> Iterator[Connection]:
    forking = multiprocessing.get_context("fork")
    answer, sender = forking.Pipe(duplex=False)
    process = forking.Process(target=_answer, args=(check, sender))
    with sender:
        process.start()
    try:
        with answer:
            yield answer
    finally:
        process.kill()
        with suppress(ProcessLookupError):
            os.killpg(cast(int, process.pid), signal.SIGKILL)
        process.join()


def _answer(check: Check, sender: Connection) -> None:
    os.setsid()  # with no terminal, ssh cannot stop to ask for a password
    for stream in (1, 2):  # the tools' own complaints may quote a secret
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    os.environ.update(_ONE_TRY)
    try:
        finding = Finding(check.name, "ok", masked(check.run()))
    except Caution as caution:
        finding = Finding(check.name, "warning", masked(str(caution)))
    except CulicastError as error:
        finding = Finding(check.name, "failed", masked(str(error)))
    except Exception as error:
        told = " ".join(masked(f"{type(error).__name__}: {error}").split())
        finding = _failed(check, told[:_LONGEST_ERROR].rstrip(". "))
    sender.send(finding)


def _failed(check: Check, problem: str) -> Finding:
    return Finding(check.name, "failed", f"{problem}. {check.remedy}")
