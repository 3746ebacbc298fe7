"""Checking a deployment."""

from dataclasses import asdict
from typing import Annotated

import typer

from culicast.cli.session import group, session

app = group()


@app.command()
def doctor(
    timeout: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, max=3600, help="For all the checks together.")
    ] = 45,
) -> None:
    """Check each connection and credential, and say what to fix."""
    workspace = session.workspace()
    from culicast.lifecycle.doctor import examine

    findings = [asdict(each) for each in examine(workspace, timeout)]
    session.show(findings, lambda: session.table(findings, ["check", "status", "detail"], ""))
    if any(each["status"] == "failed" for each in findings):
        raise typer.Exit(1)
