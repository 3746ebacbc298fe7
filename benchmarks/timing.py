"""Timing a program in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float  # by the wall clock
    megabytes: float  # the peak of the largest process that it waited for

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def measure(*command: object) -> Cost:
    """Through a small go-between, since a child's peak memory starts at its parent's size."""
    words = [sys.executable, __file__, *map(str, command)]
    return Cost(*map(float, subprocess.check_output(words).split()))


def culicast(*arguments: object) -> Cost:
    return measure(Path(sys.executable).with_name("culicast"), *arguments)


if __name__ == "__main__":
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    with subprocess.Popen(sys.argv[1:], stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(sys.argv[1:])} failed")
    print(time.perf_counter() - began, usage.ru_maxrss / 1024)
