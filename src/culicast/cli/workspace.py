"""Commands that set a workspace up and look at it."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from culicast.cli import options
from culicast.cli.session import group, session

app = group()
_SERVED = {
    "up": "`culicast up` is serving the schedules.",
    "prefect": "The schedules run if they are deployed on your Prefect server, and a worker is up.",
    None: "Nothing serves the schedules; start `culicast up`.",
}


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make an empty workspace."""
    from culicast.lifecycle.creation import create

    root = create(folder).root
    session.show({"workspace": root}, lambda: session.say(f"Made a workspace in {root}"))


@app.command()
def add(
    name: Annotated[
        str,
        typer.Argument(
            metavar="INPUT", help="areas, detections, weather, rasters, facades or containers."
        ),
    ],
    source: Annotated[
        str,
        typer.Argument(metavar="SOURCE", help="A path, a URL, s3://... or services, by commas."),
    ],
    columns: options.Columns = None,
    ignored: options.Ignored = None,
    complete_through: Annotated[
        date | None, options.day_option("No detection up to this day is missing.")
    ] = None,
    since: Annotated[date | None, options.day_option("The first day to ask a service for.")] = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Record where an input comes from; read and validate it now."""
    workspace = session.workspace()
    from culicast.core.schema import FOLDERS
    from culicast.lifecycle.inputs.ingestion import add_input
    from culicast.lifecycle.inputs.origins import Origin

    origin = Origin(
        location=source,
        spelling=options.spelling(
            columns, ignored, date_order=date_order, decimal=decimal, sheet=sheet
        ),
        complete_through=complete_through,
        since=since,
    )
    reading = add_input(workspace, name, origin)
    rows, read = len(reading.table), list(reading.table.columns)

    def for_people() -> None:
        held = "files" if FOLDERS in reading.table.attrs else f"rows of {', '.join(read)}"
        session.say(f"Added {name}: {rows:,} {held}")
        if reading.unread:
            session.say(
                f"Not read: {', '.join(reading.unread)}. If one of these is a column of {name} "
                "under another name, such as a test's result, add again with --column OURS=THEIRS"
            )

    added = {"input": name, "rows": rows, "columns": read, "unread": reading.unread}
    session.show(added | {"notes": [*reading.notes, *reading.warnings]}, for_people)


@app.command()
def remove(name: Annotated[str, typer.Argument(metavar="INPUT")]) -> None:
    """Stop using an input. Its source is left as it is."""
    workspace = session.workspace()
    from culicast.lifecycle.inputs.ingestion import remove_input

    remove_input(workspace, name)
    session.show({"input": name}, lambda: session.say(f"Removed {name}"))


@app.command("set")
def set_(assignments: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...")]) -> None:
    """Edit params.yaml, checked against its schema."""
    workspace = session.workspace()
    from culicast.lifecycle import pipeline
    from culicast.lifecycle.params import set_params

    with pipeline.exclusive(workspace):
        changed = set_params(workspace, assignments)
    session.show(changed, lambda: session.say(*(f"{k} = {v}" for k, v in changed.items())))


@app.command()
def status() -> None:
    """Show the inputs, the champions, and the last and next runs."""
    workspace = session.workspace()
    from culicast.lifecycle.status import status

    state = status(workspace)

    def for_people() -> None:
        session.say(f"Workspace: {state['workspace']}", f"Registry:  {state['tracking_uri']}", "")
        columns = ["input", "rows", "last_date", "age_days", "source"]
        session.table(state["inputs"], columns, "No inputs yet; see `culicast add --help`.")
        session.say("")
        columns = ["model", "champion", "challenger", "frozen", "latest_forecast"]
        session.table(state["models"], columns, "")
        session.say(*(warning for each in state["models"] for warning in each["warnings"]), "")
        runs = [{"last run": flow, **run} for flow, run in state["last_runs"].items()]
        session.table(runs, ["last run", "started", "state", "error"], "No runs yet.")
        session.say("")
        coming = [{"next run": each["deployment"], **each} for each in state["schedules"]]
        empty = state["schedules_problem"] or "Nothing is scheduled."
        session.table(coming, ["next run", "when"], empty)
        session.say(_SERVED[state["schedules_served_by"]])
        if not state["schedules_served_by"]:
            for flow, day in state["next_runs"].items():
                session.say(f"The next {flow} is due on {day}; run `culicast {flow}` then.")

    session.show(state, for_people)


@app.command()
def scorecard(model: Annotated[str, typer.Argument(metavar="MODEL")]) -> None:
    """Score published forecasts against what happened."""
    workspace = session.workspace()
    from culicast.lifecycle import catalog
    from culicast.lifecycle.forecasts.scorecard import update_scorecard
    from culicast.lifecycle.storage import load_inputs

    inputs = load_inputs(workspace, catalog.model(model).input_names)
    lines = update_scorecard(workspace, model, inputs)
    columns = list(lines[0]) if lines else []
    session.show(lines, lambda: session.table(lines, columns, "No forecast has been published."))


@app.command(hidden=True)
def stage(name: str, model: str) -> None:
    """Run one stage of dvc.yaml. DVC calls this."""
    from culicast.lifecycle.stages import run_stage
    from culicast.lifecycle.workspace import Workspace

    run_stage(Workspace.around(Path.cwd()), name, model)
