"""Commands that start a Prefect flow."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from culicast.cli.options import day_option
from culicast.cli.session import group, session
from culicast.core.errors import InputError

if TYPE_CHECKING:
    from culicast.lifecycle.workspace import Workspace

app = group()


def _start(name: str, workspace: "Workspace", **parameters: object) -> Any:
    from culicast.lifecycle.servers.orchestration import load_flow

    flow = load_flow(workspace, name, preload=[] if name == "ingest" else ["mlflow.pyfunc"])
    return flow(str(workspace.root), **parameters)


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("culicast-demo"),
) -> None:
    """Run every model and a forecast on generated data."""
    from culicast.lifecycle.demo import demo_workspace, forecast_date

    workspace = session.enter(demo_workspace(folder))
    runs = _start("retrain", workspace)
    issued = _start("forecast", workspace, as_of=forecast_date())

    def for_people() -> None:
        _show_runs(runs)
        _show_forecast(issued)
        session.say("", f"Look further with: culicast -C {folder} status")

    session.show({"workspace": workspace.root, "runs": runs, "forecast": issued}, for_people)


@app.command()
def ingest() -> None:
    """Read every source anew, and version what has changed."""
    read = _start("ingest", session.workspace())
    session.show(read, lambda: session.table(read, ["input", "rows"], "No inputs have been added."))


@app.command()
def run(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="Default: all that have their inputs.")
    ] = None,
    through: Annotated[date | None, day_option("Ignore later data.")] = None,
    keep_through: Annotated[
        bool, typer.Option("--keep-through", help="Keep the --through of each model's last run.")
    ] = False,
) -> None:
    """Ingest, train, register, and put the version through the gate."""
    if through and keep_through:
        raise InputError("Give --through or --keep-through")
    workspace = session.workspace()
    from culicast.lifecycle.retraining import runnable

    runnable(workspace, model)  # a mistake need not wait for Prefect to start
    runs = _start("retrain", workspace, model=model, through=through, keep_through=keep_through)
    session.show(runs, lambda: _show_runs(runs))


@app.command()
def forecast(
    as_of: Annotated[
        date | None, day_option("Use only what was known then. Default: today.")
    ] = None,
    first: Annotated[
        date | None, day_option("Replay every issue day from this one on.", "--from")
    ] = None,
    last: Annotated[date | None, day_option("The replay's last day.", "--to")] = None,
    due: Annotated[
        bool, typer.Option("--due", help="As a schedule does: issue days that have no forecast.")
    ] = False,
) -> None:
    """Publish the champions' forecast for the next 16-day step, or replay past ones."""
    if bool(first) != bool(last) or sum(map(bool, (as_of, first, due))) > 1:
        raise InputError("Give --as-of, or both --from and --to, or --due")
    workspace = session.workspace()
    if not first and not due:
        issued = _start("forecast", workspace, as_of=as_of)
        session.show(issued, lambda: _show_forecast(issued))
        return
    days = _start("due", workspace) if due else _start("replay", workspace, first=first, last=last)
    session.show(days, lambda: _show_forecast(*days) if days else _show_no_forecast(workspace))


def _show_runs(runs: list[dict[str, Any]]) -> None:
    from culicast.lifecycle.retraining import result_line

    for each in runs:
        session.say(result_line(each))
        session.say(*(f"  - {finding}" for finding in each["reasons"] or each["findings"]))
        if "challenger" in each["aliases"]:
            promote = f"culicast models promote {each['model']} {each['version']}"
            session.say(f"To make it the champion: {promote}")
        session.say(f"Report: {each['report']}", *(f"Note: {note}" for note in each["notes"]))


def _show_no_forecast(workspace: "Workspace") -> None:
    from culicast.lifecycle.runs import NOTHING_DUE, last_runs

    run = last_runs(workspace)["forecast"]
    lead = "Nothing is due." if run["outcome"] == NOTHING_DUE else "No forecast went out."
    session.say(lead, *run["details"])


def _show_forecast(*days: dict[str, Any]) -> None:
    from culicast.lifecycle.forecasts.forecasting import result_line

    for issued in days:
        for each in issued["forecasts"]:
            files = (f"  {role:12} {path}" for role, path in each["files"].items())
            session.say(f"{result_line(each)}:", *files)
        for note in issued["notes"]:
            session.say(f"Note: {note}")
