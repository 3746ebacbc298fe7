"""Notes that tell whether their writer still lives: the system frees a dead process's lock."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from culicast.core.files import staged


@contextmanager
def present(path: Path, note: object, mode: int = 0o666) -> Iterator[None]:
    """The note stays afterwards, as it would after a kill."""
    with ExitStack() as stack:
        with staged(path) as draft:
            draft.touch(mode)
            draft.write_text(json.dumps(note), encoding="utf-8")
            fcntl.flock(stack.enter_context(draft.open("rb+")), fcntl.LOCK_EX)
        yield


def read_note(path: Path) -> tuple[Any, bool]:
    """The note, or None if it is gone, and whether its writer is still there."""
    try:
        with path.open("rb") as file:
            note = json.load(file)
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return None, False
    except BlockingIOError:
        return note, True
    return note if path.exists() else None, False
