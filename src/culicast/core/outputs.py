"""Files at places that a user names. One rule: content that would be lost is copied first.

A command may replace only what it wrote there itself and nobody has edited since. It knows that
from a hidden list of hashes in the same folder; without the list, it keeps a copy too many.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from culicast.core.errors import InputError
from culicast.core.files import digest, file_hash, staged

WRITTEN = ".culicast-written"


class Outputs:
    """The files of one run of a command."""

    def __init__(self, command: str) -> None:
        self.command = command
        self.copies: dict[Path, Path] = {}  # a replaced file -> where its content is now
        self._written: dict[Path, set[bytes]] = {}

    @contextmanager
    def staged(self, path: Path) -> Iterator[Path]:
        """Yield a draft that replaces `path` if the block succeeds."""
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file; name another")
        if any(parent.is_file() for parent in path.parents):
            raise InputError(f"{path} cannot be written, since its folder is a file; name another")
        with staged(path) as draft:
            yield draft
            # Only now, since the file may have been edited while the draft was being made.
            new = file_hash(draft)
            if path.exists() and path.stat().st_size:
                old = file_hash(path)
                if old != new and self._entry(path, old) not in self._listed(path.parent):
                    self.copies[path] = _copied(path, old)
            if (entry := self._entry(path, new)) not in self._listed(path.parent):
                with (path.parent / WRITTEN).open("ab") as listed:
                    listed.write(entry + b"\n")
                self._listed(path.parent).add(entry)

    @property
    def notes(self) -> list[str]:
        return [
            f"The earlier {path} was edited, or is not from `{self.command}`; it is now {copy}"
            for path, copy in self.copies.items()
        ]

    def _entry(self, path: Path, content: str) -> bytes:
        return digest(self.command, path.name, content).encode()

    def _listed(self, folder: Path) -> set[bytes]:
        if folder not in self._written:
            listed = folder / WRITTEN
            self._written[folder] = set(listed.read_bytes().split() if listed.is_file() else ())
        return self._written[folder]


def check_not_input(out: Path, inputs: Iterable[Path]) -> None:
    if out.exists() and any(each.exists() and out.samefile(each) for each in inputs):
        raise InputError(f"{out} is an input, and would be overwritten; give another --out")


def _copied(path: Path, content: str) -> Path:
    """Beside it, and never over an earlier copy that has been edited in its turn."""
    stem = f"{path.stem}.edited-{content[:6]}"
    names = (path.with_stem(f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    copy = next(name for name in names if not name.exists() or file_hash(name) == content)
    with staged(copy) as draft:
        shutil.copy2(path, draft)
    return copy
