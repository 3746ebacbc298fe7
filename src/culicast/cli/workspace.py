"""Commands that set a workspace up and look at it."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from culicast.cli import options
from culicast.cli.session import group, session

app = group()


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
    values: options.Values = None,
    ignored: options.Ignored = None,
    force: Annotated[
        bool, typer.Option("--force", help="Accept a source that lacks data that are stored.")
    ] = False,
    rolling: Annotated[
        bool, typer.Option("--rolling", help="It has only recent rows: keep the earlier ones.")
    ] = False,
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
            columns, ignored, values, date_order=date_order, decimal=decimal, sheet=sheet
        ),
        complete_through=complete_through,
        rolling=rolling,
        since=since,
    )
    reading = add_input(workspace, name, origin, force)
    rows, read = len(reading.table), list(reading.table.columns)

    def for_people() -> None:
        held = "files" if FOLDERS in reading.table.attrs else f"rows of {', '.join(read)}"
        session.say(f"Added {name}: {rows:,} {held}")
        if reading.unread:
            session.say(
                f"Not read: {', '.join(reading.unread)}. If one of these is a column of {name} "
                "under another name, add again with --column OURS=THEIRS"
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


@app.command()
def anonymise() -> None:
    """Delete patients' positions from stored data, in DVC's cache and remotes too."""
    workspace = session.workspace()
    from culicast.lifecycle.inputs import anonymising

    deleted = anonymising.anonymise(workspace)
    columns, empty = ["input", "version", "deleted_from"], "No stored version has any."
    session.show(deleted, lambda: session.table(deleted, columns, empty))


@app.command("set")
def set_(assignments: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...")]) -> None:
    """Edit params.yaml, checked against its schema."""
    workspace = session.workspace()
    from culicast.lifecycle import pipeline
    from culicast.lifecycle.params import set_params

    with pipeline.exclusive(workspace):
        changed = set_params(workspace, assignments)
    session.show(changed, lambda: session.say(*(f"{k} = {v}" for k, v in changed.items())))


@app.command(hidden=True)
def stage(name: str, model: str) -> None:
    """Run one stage of dvc.yaml. DVC calls this."""
    from culicast.lifecycle.stages import run_stage
    from culicast.lifecycle.workspace import Workspace

    run_stage(Workspace.around(Path.cwd()), name, model)
