"""The outcome of each flow's last run, so that `status` need not start Prefect to tell it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from culicast.core.errors import InputError
from culicast.core.files import read_json, write_json
from culicast.core.season import OutOfSeasonError
from culicast.lifecycle.clock import now
from culicast.lifecycle.inputs.findings import input_problems
from culicast.lifecycle.masking import masked, told
from culicast.lifecycle.presence import present, read_note
from culicast.lifecycle.workspace import Workspace

# How a run can complete without doing all that it is for.
GATE_FAILED, PASSED_OVER, OLD_DATA = "failed the gate", "passed over", "used old data"
OUT_OF_SEASON, NOTHING_DUE = "out of season", "nothing due"
_GRAVEST_FIRST = (GATE_FAILED, PASSED_OVER, OLD_DATA, NOTHING_DUE)
_CRASH = {"state": "crashed", "error": "It was stopped before it could finish"}


@dataclass
class Report:
    """What a flow says of its run."""

    models: list[str] = field(default_factory=list)  # that it set out to train
    trained: list[str] = field(default_factory=list)  # that got as far as the gate
    details: list[str] = field(default_factory=list)
    outcomes: set[str | None] = field(default_factory=set)

    def add(self, detail: str, outcome: str | None = None) -> None:
        self.details.append(masked(detail))
        self.outcomes.add(outcome)

    @property
    def facts(self) -> dict[str, list[str]]:
        return {"models": self.models, "trained": self.trained, "details": self.details}

    @property
    def outcome(self) -> str:
        return next((each for each in _GRAVEST_FIRST if each in self.outcomes), "completed")


@contextmanager
def recorded(workspace: Workspace, name: str) -> Iterator[Report]:
    folder, report = workspace.state / "runs", Report()
    # Each run has a note of its own until it ends, since two forecasts can run at once.
    own = folder / name / f"{uuid.uuid4().hex}.json"
    run = {"started": now(), "ended": None, "state": "running", "error": None}

    def end(state: str, **more: object) -> None:
        ended = {"ended": now(), "state": state}
        write_json(folder / f"{name}.json", run | ended | report.facts | more)
        own.unlink()

    with present(own, run):
        for path, earlier in _unended(folder / name).items():
            if earlier["state"] == "crashed":
                path.unlink(missing_ok=True)
        try:
            yield report
        except OutOfSeasonError as error:
            report.add(f"{error}.")
            end("completed", outcome=OUT_OF_SEASON)
            raise
        except Exception as error:
            end("failed", error=told(error), input=_input_at_fault(workspace, told(error)))
            raise
        end("completed", outcome=report.outcome)


def last_runs(workspace: Workspace) -> dict[str, Any]:
    """By name. `state` is running, completed, failed or crashed; `outcome` may say more."""
    folder = workspace.state / "runs"
    last = {}
    for name in sorted({path.stem for path in folder.glob("[!.]*")}):
        runs = list(_unended(folder / name).values())
        if (folder / f"{name}.json").exists():
            runs.append(read_json(folder / f"{name}.json"))
        if runs:
            run = max(runs, key=lambda run: (run["state"] == "running", run["started"]))
            last[name] = {"outcome": run["state"], "input": None} | Report().facts | run
    return last


def _input_at_fault(workspace: Workspace, error: str) -> str | None:
    with suppress(InputError):  # sources.yaml may itself be the fault
        for name, problems in input_problems(workspace).items():
            if any(masked(problem) in error for problem in problems):
                return name
    return None


def _unended(folder: Path) -> dict[Path, dict[str, Any]]:
    notes = {path: read_note(path) for path in folder.glob("*.json")}
    return {path: run if alive else run | _CRASH for path, (run, alive) in notes.items() if run}
