"""Running git and DVC as programs."""

import logging
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from culicast.core.errors import CulicastError
from culicast.lifecycle.environment import with_own_programs

chatter = logging.getLogger("tools")


def call(name: str, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> str:
    """Return what the program printed. On failure, raise with the end of its complaint."""
    # Nothing is written to this pipe. Its closing tells a stage that nobody waits for it any more.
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
    chatter.info("%s\n%s%s", name, done.stdout, done.stderr)
    if done.returncode:
        raise CulicastError(f"`{name}` failed: " + " ".join(done.stderr.strip().splitlines()[-3:]))
    return done.stdout.strip()
