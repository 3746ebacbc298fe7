"""Writing files so that a reader sees all of one or none of it."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_CLAIM = ".culicast-scratch"


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a draft path that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def scratch(parent: Path | str | None = None, prefix: str = "culicast-") -> Iterator[Path]:
    """A temporary folder, holding one hidden file. Those of killed processes are removed first."""
    for claim in Path(parent or tempfile.gettempdir()).glob(f"{prefix}*/{_CLAIM}"):
        with suppress(OSError), claim.open("r+") as abandoned:
            fcntl.flock(abandoned, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(claim.parent)
    with (
        tempfile.TemporaryDirectory("", prefix, parent, ignore_cleanup_errors=True) as folder,
        Path(folder, "unclaimed").open("w") as held,
    ):
        fcntl.flock(held, fcntl.LOCK_EX)
        Path(held.name).rename(Path(folder, _CLAIM))  # so that nobody finds it unlocked
        yield Path(folder)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, default=str, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest(*parts: object) -> str:
    """A short, stable name for bytes and JSON-like values."""
    state = hashlib.sha256()
    for part in parts:
        if not isinstance(part, bytes):
            part = json.dumps(part, sort_keys=True, default=str).encode()
        state.update(hashlib.sha256(part).digest())
    return state.hexdigest()[:16]
