"""The `culicast` command. Anything heavy is imported inside the command that needs it."""

import gc
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from culicast.cli import (
    alerts,
    console,
    containers,
    doctor,
    facade,
    flows,
    models,
    serve,
    status,
    wnv,
    workspace,
)
from culicast.cli.session import group, session

_ANYWHERE = ("--json", "--verbose")

app = group("Forecasts and models for mosquito-borne disease control.")
app.add_typer(workspace.app)
app.add_typer(status.app)
app.add_typer(flows.app)
app.add_typer(serve.app)
app.add_typer(console.app)
app.add_typer(doctor.app)
app.add_typer(alerts.app, name="alerts")
app.add_typer(models.app, name="models")
app.add_typer(wnv.app, name="wnv")
app.add_typer(facade.app, name="facade")
app.add_typer(containers.app, name="containers")


@app.callback()
def options(
    directory: Annotated[
        Path | None,
        typer.Option("-C", metavar="DIR", help="The workspace. Default: the one around here."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show the tools' own output, and tracebacks.")
    ] = False,
) -> None:
    session.directory, session.json, session.verbose = directory, json, verbose


def main() -> None:
    # Most of a short command's time goes on imports, which the collector would scan many times.
    gc.set_threshold(200_000)
    # A run starts several interpreters, and uv installs no bytecode: without a cache, each would
    # compile the tools again and take three times as long.
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # Ending as on Ctrl-C lets the tools stop the servers that they started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments = sorted(sys.argv[1:], key=lambda word: word not in _ANYWHERE)
    try:
        app(arguments, prog_name="culicast")
    except Exception as error:
        sys.exit(session.report(error))
    finally:
        gc.freeze()
