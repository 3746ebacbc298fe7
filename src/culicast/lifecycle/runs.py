"""The outcome of each flow's last run, so that `status` need not start Prefect to tell it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from culicast.core.files import read_json, write_json
from culicast.lifecycle.clock import now
from culicast.lifecycle.masking import told
from culicast.lifecycle.presence import present, read_note
from culicast.lifecycle.workspace import Workspace

_CRASH = {"state": "crashed", "error": "It was stopped before it could finish"}


@contextmanager
def recorded(workspace: Workspace, name: str) -> Iterator[None]:
    folder = workspace.state / "runs"
    # Each run has a note of its own until it ends, since two forecasts can run at once.
    own = folder / name / f"{uuid.uuid4().hex}.json"
    run = {"started": now(), "ended": None, "state": "running", "error": None}

    def end(state: str, error: str | None = None) -> None:
        write_json(folder / f"{name}.json", run | {"ended": now(), "state": state, "error": error})
        own.unlink()

    with present(own, run):
        for path, earlier in _unended(folder / name).items():
            if earlier["state"] == "crashed":
                path.unlink(missing_ok=True)
        try:
            yield
        except Exception as error:
            end("failed", told(error))
            raise
        end("completed")


def last_runs(workspace: Workspace) -> dict[str, Any]:
    """By name: `started`, `ended`, `error`, and `state`: running, completed, failed or crashed."""
    folder = workspace.state / "runs"
    last = {}
    for name in sorted({path.stem for path in folder.glob("[!.]*")}):
        runs = list(_unended(folder / name).values())
        if (folder / f"{name}.json").exists():
            runs.append(read_json(folder / f"{name}.json"))
        if runs:
            last[name] = max(runs, key=lambda run: (run["state"] == "running", run["started"]))
    return last


def _unended(folder: Path) -> dict[Path, dict[str, Any]]:
    notes = {path: read_note(path) for path in folder.glob("*.json")}
    return {path: run if alive else run | _CRASH for path, (run, alive) in notes.items() if run}
