"""What the last reading of each input found, however far it got."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from culicast.core.errors import RefusedError
from culicast.core.export import write_sheet
from culicast.core.faults import Fault, described, listed
from culicast.core.files import read_json, write_json
from culicast.lifecycle import clock
from culicast.lifecycle.inputs.origins import read_origins
from culicast.lifecycle.masking import told
from culicast.lifecycle.workspace import Workspace

_SHOWN_FAULTS = 500  # the download has them all


def findings_file(workspace: Workspace, name: str) -> Path:
    return workspace.state / "validation" / f"{name}.json"


def faults_file(workspace: Workspace, name: str) -> Path:
    return findings_file(workspace, name).with_suffix(".faults.csv")


def record(
    workspace: Workspace, name: str, source: str, faults: Sequence[Fault] = (), **found: object
) -> None:
    """`found` may have `rows`, `checks`, `warnings` and `page`, and other `problems`."""
    cells = listed(faults)
    if len(cells):
        write_sheet(faults_file(workspace, name), cells)
    else:
        faults_file(workspace, name).unlink(missing_ok=True)
    summary = {
        "source": source,
        "when": clock.now(),
        "problems": described(faults, source),
        "faulty_cells": len(cells),
        "faults": cells.head(_SHOWN_FAULTS).to_dict("records"),
    }
    write_json(findings_file(workspace, name), summary | found)


@contextmanager
def failure_recorded(workspace: Workspace, name: str, source: str) -> Iterator[None]:
    """For a source that never reaches its suite, whose last findings must not stand for it."""
    try:
        yield
    except RefusedError:  # by a lock, which says nothing of the source
        raise
    except Exception as error:
        record(workspace, name, source, problems=told(error).splitlines())
        raise


def last_checks(workspace: Workspace) -> dict[str, dict[str, Any] | None]:
    """By input. `page` is that of its suite within the Data Docs, if the suite was reached."""
    unknown = {"when": None, "page": None, "warnings": (), "faults": (), "faulty_cells": 0}
    paths = {name: findings_file(workspace, name) for name in read_origins(workspace)}
    return {name: unknown | read_json(p) if p.exists() else None for name, p in paths.items()}


def input_problems(workspace: Workspace) -> dict[str, list[str]]:
    """Of the inputs whose last reading failed."""
    checks = last_checks(workspace)
    return {name: each["problems"] for name, each in checks.items() if each and each["problems"]}


def forget(workspace: Workspace, name: str) -> None:
    for path in (findings_file(workspace, name), faults_file(workspace, name)):
        path.unlink(missing_ok=True)
