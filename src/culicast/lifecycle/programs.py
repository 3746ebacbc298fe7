"""Running git and DVC as programs."""

import logging
import os
import runpy
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from culicast.core.errors import CulicastError
from culicast.lifecycle.environment import with_own_programs
from culicast.lifecycle.masking import masked

DVC = (sys.executable, "-P", "-m", "culicast.lifecycle.programs")

chatter = logging.getLogger("tools")


def call(name: str, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> str:
    """Return what the program printed. On failure, raise with the end of its complaint."""
    # Nothing is written to this pipe. Its closing tells a program that nobody waits for it.
    lifeline, held = os.pipe()
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**with_own_programs(), **variables},
            stdin=lifeline,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except FileNotFoundError as error:
        raise CulicastError(f"{command[0]} is not installed, and Culicast needs it") from error
    finally:
        os.close(lifeline)
        os.close(held)
    printed, complaint = masked(done.stdout), masked(done.stderr)
    chatter.info("%s\n%s%s", name, printed, complaint)
    if done.returncode:
        raise CulicastError(f"`{name}` failed: " + " ".join(complaint.strip().splitlines()[-3:]))
    return done.stdout.strip()


def when_abandoned(end: Callable[[], None]) -> None:
    """For a program under `call`: a killed run frees its locks, so nothing may go on writing."""

    def watch() -> None:
        os.read(0, 1)
        end()

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    when_abandoned(lambda: os._exit(1))
    runpy.run_module("dvc", run_name="__main__")
