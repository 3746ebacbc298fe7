"""Timing a program in a process of its own."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float  # by the wall clock
    megabytes: float | None = None  # the peak of the largest process that it waited for

    def __str__(self) -> str:
        took = f"{self.seconds:.3g} s" if self.seconds < 100 else f"{self.seconds:,.0f} s"
        return took if self.megabytes is None else f"{took}, {self.megabytes:,.0f} MB"


def measure(*command: object, out: Path | str = os.devnull, server: bool = False) -> Cost:
    """Through a small go-between, since a child's peak memory starts at its parent's size.

    What it prints goes to `out`. A server is timed until it prints there, and then stopped.
    """
    words = [sys.executable, __file__, *map(str, (out, server, *command))]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ChildProcessError(done.stderr.strip())
    return Cost(*map(float, done.stdout.split()))


def culicast(*arguments: object, **options) -> Cost:
    return measure(Path(sys.executable).with_name("culicast"), *arguments, **options)


def _go_between(out: Path, server: bool, command: list[str]) -> None:
    with out.open("w") as printed, tempfile.TemporaryFile("w+") as errors:
        began, ready = time.perf_counter(), None
        process = subprocess.Popen(command, stdout=printed, stderr=errors)
        while server and not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if out.stat().st_size:
                ready = time.perf_counter()
                os.kill(process.pid, signal.SIGTERM)
                break
            time.sleep(0.02)
        _, status, usage = os.wait4(process.pid, 0)
        if status and not ready:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()[-2000:]}")
    print((ready or time.perf_counter()) - began, usage.ru_maxrss / 1024)


if __name__ == "__main__":
    _go_between(Path(sys.argv[1]), sys.argv[2] == "True", sys.argv[3:])
