"""The retraining flow."""

from datetime import date
from typing import Any

from prefect import flow

from culicast.core.schema import Tables
from culicast.lifecycle import pipeline, retraining, revisions
from culicast.lifecycle.failures import Failures
from culicast.lifecycle.forecasts.scorecard import update_scorecard
from culicast.lifecycle.workspace import Workspace
from culicast_flows.ingest import read_inputs, store
from culicast_flows.running import running
from culicast_flows.tasks import step


@flow(name="retrain")
def retrain(
    root: str,
    model: str | None = None,
    through: date | None = None,
    scheduled: bool = False,
    keep_through: bool = False,
) -> list[dict[str, Any]]:
    """Ingest, run the stages, register, judge and promote. Runs on one workspace queue."""
    workspace = Workspace.at(root)
    name = f"retrain {model}" if scheduled else None  # one model's run must not hide another's
    with pipeline.exclusive(workspace, wait_s=-1), running(workspace, "retrain", name) as report:
        report.models = retraining.runnable(workspace, model)
        earlier = retraining.cut_offs(workspace)
        tables, *_ = read_inputs(workspace, retraining.inputs_of(workspace, report.models))
        store(workspace, tables)
        runs, failures = [], Failures(report)
        for each in report.models:
            cut_off = earlier.get(each) if keep_through else through
            with failures.of(each):
                runs.append(run := _retrain_one(workspace, each, cut_off, tables))
                retraining.report_run(report, run, dropped=None if cut_off else earlier.get(each))
        failures.settle(served=bool(runs) or scheduled)  # a schedule can wait until it is ready
        return runs


def _retrain_one(
    workspace: Workspace, model: str, through: date | None, tables: Tables
) -> dict[str, Any]:
    seconds = step(retraining.run_stages, "run stages")(workspace, model, through)
    known = number = step(retraining.known_version, "look for this version")(workspace, model)
    if number is None:
        revision = step(revisions.tag, "tag revision")(workspace, model)
        step(retraining.push_revision, "push data and tag")(workspace, model, revision)
        number = step(retraining.register, "register")(workspace, model, revision)
    summary = step(retraining.settle, "gate and promote")(workspace, model, number)
    step(update_scorecard, "score past forecasts")(workspace, model, tables)
    return {
        "model": model,
        **summary,
        "new": known is None,
        "trained": "train" in seconds,
        "stage_seconds": seconds,
        "notes": retraining.training_notes(workspace, model),
        "report": str(workspace.results(model) / "report.html"),
    }
