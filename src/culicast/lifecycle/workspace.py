"""A workspace: one folder with a team's settings, data versions, models and forecasts."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from culicast.core.errors import InputError, RefusedError
from culicast.core.files import staged
from culicast.lifecycle.yaml_files import read_yaml

FORMAT = 1
MARKER = "culicast.yaml"
TEMPLATE = Path(__file__).with_name("template")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, folder: Path | str) -> "Workspace":
        root = Path(folder).resolve()
        if not (root / MARKER).is_file():
            raise InputError(f"{root} is not a workspace; make one with `culicast init DIR`")
        found = read_yaml(root / MARKER).get("format")
        if found != str(FORMAT):
            raise InputError(
                f"{root / MARKER} has format {found}, and this Culicast reads format {FORMAT}; "
                "upgrade Culicast"
            )
        return cls(root)

    @classmethod
    def around(cls, folder: Path) -> "Workspace":
        start = folder.resolve()
        return cls.at(next((f for f in (start, *start.parents) if (f / MARKER).is_file()), start))

    @property
    def state(self) -> Path:
        """What the tools keep for themselves. Git ignores it."""
        return self.root / ".culicast"

    @property
    def secrets(self) -> Path:
        """Logins, which stay out of git."""
        return self.state / "secrets"

    def make_secrets(self) -> Path:
        self.secrets.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.secrets

    def write_secret(self, name: str, text: str) -> None:
        with staged(self.make_secrets() / name) as draft:
            draft.touch(mode=0o600)
            draft.write_text(text, encoding="utf-8")

    @property
    def params_file(self) -> Path:
        return self.root / "params.yaml"

    def input_file(self, name: str) -> Path:
        return self.root / "data" / f"{name}.parquet"

    def input_folder(self, name: str) -> Path:
        """The files that an input's table lists, if it lists any."""
        return self.root / "data" / f"{name}.files"

    def anonymised(self, md5: str) -> Path:
        """What stands in for a version of an input that `anonymise` has deleted."""
        return self.state / "anonymised" / f"{md5}.parquet"

    def staging(self, name: str) -> Path:
        """An input's new files, until they are stored."""
        return self.state / "cache" / "staging" / name

    def training_cache(self, model: str) -> Path:
        return self.state / "cache" / "training" / model

    def prepared(self, model: str) -> Path:
        return self.root / "build" / model / "prepared"

    def trained(self, model: str) -> Path:
        return self.root / "build" / model / "trained"

    def results(self, model: str) -> Path:
        return self.root / "results" / model

    def forecasts(self, model: str) -> Path:
        return self.root / "forecasts" / model

    @contextmanager
    def locked(self, name: str, wait_s: float) -> Iterator[None]:
        """Hold one of the workspace's locks. The system frees it if the process dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.state / "locks" / name)
        try:
            try:
                lock.acquire(timeout=0)
            except Timeout:
                if wait_s:
                    log.info("Waiting for another command that holds the %s lock", name)
                lock.acquire(timeout=wait_s)
        except Timeout as error:
            raise RefusedError(
                f"Another command holds this workspace's {name} lock; try again when it has ended"
            ) from error
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def mended(self, name: str, mend: Callable[["Workspace", float], None]) -> Iterator[None]:
        """For a tool that writes in place. The caller holds a lock over its files.

        If the last block of this name did not finish, `mend` runs first, with the time it began.
        """
        mark = self.state / "locks" / f"{name}.unfinished"
        if mark.exists():
            mend(self, mark.stat().st_mtime)
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
        yield
        mark.unlink()
