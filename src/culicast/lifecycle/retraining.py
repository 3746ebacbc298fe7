"""The steps of the retraining flow, after ingestion. The flow holds `pipeline.exclusive`."""

import logging
from collections.abc import Iterable
from datetime import date
from typing import Any

from culicast.core.errors import InputError
from culicast.core.files import read_json
from culicast.lifecycle import catalog, pipeline, revisions
from culicast.lifecycle.gate import judging, promotion
from culicast.lifecycle.inputs.origins import read_origins
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry import registration
from culicast.lifecycle.registry.roles import mark_words, roles
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.runs import GATE_FAILED, Report
from culicast.lifecycle.workspace import Workspace

log = logging.getLogger(__name__)


def runnable(workspace: Workspace, name: str | None) -> list[str]:
    """The named model, or every model whose inputs have been added."""
    read_params(workspace)  # a mistyped key should stop a run before its slow parts
    revisions.refuse_credentials(workspace)
    added = read_origins(workspace)
    lacking = {
        model.name: [schema.name for schema in model.inputs if schema.name not in added]
        for model in ([catalog.model(name)] if name else catalog.models())
    }
    if all(lacking.values()):
        needs = "; ".join(f"{model} needs {' and '.join(lack)}" for model, lack in lacking.items())
        raise InputError(f"{needs}. Add each with `culicast add INPUT SOURCE`")
    return [model for model, lack in lacking.items() if not lack]


def inputs_of(workspace: Workspace, models: Iterable[str]) -> set[str]:
    params = read_params(workspace)
    return {name for each in models for name in catalog.model(each).inputs_read(params.of(each))}


def cut_offs(workspace: Workspace) -> dict[str, date]:
    """The `--through` of each model's last run, where it had one."""
    plan = pipeline.read_plan(workspace)
    return {model: date.fromisoformat(day) for model in plan if (day := plan[model].get("through"))}


def run_stages(workspace: Workspace, model: str, through: date | None) -> dict[str, float]:
    log.info("Preparing, training and evaluating %s, where anything has changed", model)
    pipeline.write_plan(workspace, {model: through})
    return pipeline.reproduce(workspace, model)


def training_notes(workspace: Workspace, model: str) -> list[str]:
    return list(read_json(workspace.trained(model) / "facts.json")["details"]["notes"])


def known_version(workspace: Workspace, model: str) -> int | None:
    found = registration.find_trained(Registry(workspace), model)
    return found.number if found else None


def push_revision(workspace: Workspace, model: str, revision: str) -> None:
    pipeline.push(workspace, model)
    # A clone of somebody's code has a remote too; a DVC remote shows that sharing is meant.
    if revisions.is_owned(workspace) or pipeline.remotes(workspace):
        revisions.push_tag(workspace, model, revision)


def register(workspace: Workspace, model: str, revision: str) -> int:
    log.info("Registering %s", model)
    return registration.register(Registry(workspace), catalog.model(model), revision).number


def settle(workspace: Workspace, model: str, number: int) -> dict[str, Any]:
    """Judge and place this version, after any that a crash left without a verdict."""
    registry, params = Registry(workspace), read_params(workspace)
    unjudged = [
        version.number
        for version in registry.versions(model)
        if version.verdict is None and "fingerprint" in version.tags and version.number != number
    ]
    for each in (*unjudged, number):
        version = registry.version(model, each)
        # The champion may change while the gate works.
        while judging.is_due(registry, version, params.gate):
            version = judging.judge(registry, version, params.gate)
        promotion.place(registry, model, each, params.promotion == "auto")
    registry.set_last_trained(model, number)
    return roles(registry, model).summary(registry.version(model, number))


def result_line(run: dict[str, Any]) -> str:
    name = f"{run['model']} version {run['version']}"
    same = (
        ""
        if run["new"]
        else f"No new version: the data, parameters and code are those of {name}.\n"
    )
    role = f" and is the {run['aliases'][0]}" if run["aliases"] else ""
    marks = "".join(f" It was {mark}." for mark in mark_words(run))
    return f"{same}{name} {run['gate']} the gate{role}.{marks}"


def report_run(report: Report, run: dict[str, Any], dropped: date | None) -> None:
    """`dropped` is a cut-off that the model's run before had, and this one had not."""
    report.trained.append(run["model"])
    report.add(result_line(run), GATE_FAILED if run["gate"] == "failed" else None)
    if run["through"]:
        report.add(f"It ignores data after {run['through']}.")
    if dropped:
        note = f"The run before stopped at {dropped} (--through); this one used all the data."
        run["notes"].append(note)
        report.add(note)
