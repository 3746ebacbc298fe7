"""The workspace under test, its three operations, and what must hold after any fault."""

import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import cycle, pairwise
from pathlib import Path
from subprocess import DEVNULL

import psutil

from culicast.core.files import digest, file_hash, read_json
from culicast.lifecycle.creation import create
from culicast.lifecycle.environment import with_own_programs
from culicast.lifecycle.inputs.origins import Origin, record_origin
from culicast.lifecycle.params import set_params
from culicast.lifecycle.registry import audit
from culicast.lifecycle.registry.versions import CHALLENGER, CHAMPION, Registry
from culicast.wnv.area.generate import generate

MODEL = "wnv-area"
QUICK = [f"{MODEL}.depths=2", f"{MODEL}.rounds=40"]
_AREAS = 30
_STAMPS = ("revision", "issued", "content")
_LONGEST_S = 600


class Failed(Exception):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


@dataclass
class Outcome:
    fault: str
    effect: str = ""
    landed: bool = True  # in mid-operation
    checks: dict[str, str | None] = field(default_factory=dict)  # what went wrong, if anything

    @contextmanager
    def check(self, name: str) -> Iterator[None]:
        self.checks.setdefault(name, None)
        try:
            yield
        except Exception as error:
            self.checks[name] = f"{type(error).__name__}: {error}"


class Command:
    """Its output goes to files, since an orphan could keep a pipe open."""

    def __init__(self, words: Sequence[object]) -> None:
        self._errors = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.began = time.monotonic()
        self.process = psutil.Popen(
            [str(word) for word in words],
            env=with_own_programs(),
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=self._errors,
        )

    def lasts(self, seconds: float) -> bool:
        """Wait so long. False if it ends sooner."""
        try:
            self.process.wait(seconds)
        except psutil.TimeoutExpired:
            return True
        return False

    def kill(self, whole_tree: bool) -> list[psutil.Process]:
        """Returns the processes that it had started."""
        started = self.process.children(recursive=True)
        for process in (self.process, *(started if whole_tree else ())):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        return started

    def status(self) -> int:
        if self.lasts(_LONGEST_S):
            self.kill(whole_tree=True)
        return self.process.wait()

    def succeed(self) -> None:
        expect(self.status() == 0, f"exit status {self.status()}: {self.said()}")

    def said(self) -> str:
        self._errors.seek(0)
        return self._errors.read().strip()


@dataclass
class Job:
    """One piece of work, which a fault interrupts and the next run must finish."""

    words: list[object]
    verify: Callable[[], None]

    def start(self) -> Command:
        return Command(self.words)

    def finish(self) -> None:
        self.start().succeed()
        self.verify()


class Site:
    def __init__(self, folder: Path, disk: Path, seed: int) -> None:
        self.folder, self.disk, self.random = folder, disk, random.Random(seed)
        self._moments = random.Random(seed)  # apart, so that a second try moves none
        self.sources = generate(folder / "sources", _AREAS, range(2019, 2025))
        self.workspace = create(disk / "workspace")
        set_params(self.workspace, QUICK)
        for name, path in self.sources.items():
            record_origin(self.workspace, name, Origin(location=str(path)))
        self._days = cycle(date(2024, 7, 1) + timedelta(day) for day in range(31))
        self._published: dict[Path, str] = {}
        self._seconds: dict[str, float] = {}
        self.retraining().finish()
        self.seconds("forecast")  # so that there is a published one to damage

    @property
    def registry(self) -> Registry:
        return Registry(self.workspace)

    def _culicast(self, *words: object) -> list[object]:
        return ["culicast", "-C", self.workspace.root, *words]

    def _detect(self) -> None:
        """A new detection, which has to be validated, versioned and learned."""
        day = date(2023, 7, 1) + timedelta(self.random.randrange(90))
        with self.sources["detections"].open("a") as file:
            file.write(f"{day},G{self.random.randint(1, _AREAS):02d},bird,1\n")

    def retraining(self) -> Job:
        self._detect()
        before = len(self.registry.versions(MODEL))

        def verify() -> None:
            versions = self.registry.versions(MODEL)
            expect(len(versions) == before + 1, f"{len(versions) - before} new versions")
            expect(versions[-1].verdict, "the new version has no verdict")

        return Job(self._culicast("run", MODEL, "--through=2023-12-31"), verify)

    def promotion(self) -> Job:
        aliases = self.registry.aliases(MODEL)
        others = [v.number for v in self.registry.versions(MODEL) if v.number != aliases[CHAMPION]]
        number = aliases.get(CHALLENGER) or self.random.choice(others)

        def verify() -> None:
            now = self.registry.aliases(MODEL)
            expect(now == {CHAMPION: number}, f"after promoting {number}, the aliases are {now}")

        words = ("models", "promote", MODEL, number, "--force", "--reason=a drill")
        return Job(self._culicast(*words), verify)

    def forecast(self) -> Job:
        self._detect()
        before, day = len(self._revisions()), next(self._days)

        def verify() -> None:
            added = len(self._revisions()) - before
            expect(added == 1, f"{added} new revisions")
            self._check_forecasts()

        return Job(self._culicast("forecast", f"--as-of={day}"), verify)

    def job(self, operation: str) -> Job:
        return getattr(self, operation)()

    def seconds(self, operation: str) -> float:
        """How long it takes with no fault."""
        if operation not in self._seconds:
            job, began = self.job(operation), time.monotonic()
            job.finish()
            self._seconds[operation] = time.monotonic() - began
        return self._seconds[operation]

    def moments(self, count: int) -> list[float]:
        """Random shares of an operation, one in each equal part of it."""
        return [(part + self._moments.random()) / count for part in range(count)]

    def inspect(self, outcome: Outcome) -> None:
        with outcome.check("champion"):
            self._check_champion()
        with outcome.check("forecasts"):
            self._check_forecasts()

    def recover(self, outcome: Outcome, job: Job) -> None:
        with outcome.check("next run"):
            job.finish()
        self.inspect(outcome)

    def _check_champion(self) -> None:
        """It loads and scores in plain MLflow, and the history leads to it."""
        import mlflow.pyfunc

        registry = self.registry
        mlflow.set_tracking_uri(registry.uri)
        mlflow.set_registry_uri(registry.uri)
        with tempfile.TemporaryDirectory() as folder:
            model = mlflow.pyfunc.load_model(f"models:/{MODEL}@{CHAMPION}", dst_path=folder)
            scores = model.predict(model.input_example)
        expect(len(scores) and scores.notna().all(axis=None), "it gave no scores")
        moves = [e for e in audit.history(registry, MODEL) if e.action in ("promote", "rollback")]
        links = [(event.previous, event.version) for event in moves]
        chain = [(None, None), *links, (registry.aliases(MODEL)[CHAMPION], None)]
        expect(all(a[1] == b[0] for a, b in pairwise(chain)), f"a broken history: {chain}")

    def _revisions(self) -> list[Path]:
        return list(self.workspace.forecasts(MODEL).glob("[0-9]*/r*"))

    def _check_forecasts(self) -> None:
        found = {path: file_hash(path) for each in self._revisions() for path in each.iterdir()}
        changed = [str(path) for path, was in self._published.items() if found.get(path) != was]
        self._published = found
        expect(not changed, f"changed or gone: {changed}")
        for folder in self._revisions():
            record = read_json(folder / "forecast.json")
            files = sorted(path for path in folder.iterdir() if path.name != "forecast.json")
            expect({*record["files"].values()} <= {f.name for f in files}, f"{folder} lacks a file")
            facts = {key: value for key, value in record.items() if key not in _STAMPS}
            content = digest(facts, *(path.read_bytes() for path in files))
            expect(content == record["content"], f"{folder} is not what its record describes")
