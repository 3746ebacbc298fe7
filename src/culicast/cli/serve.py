"""Running a workspace unattended: on one machine, or by a team's worker."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from culicast.cli.session import group, session

app = group()


@app.command()
def up(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The console's; 0 picks a free one.")
    ] = 8765,
) -> None:
    """Serve the schedules, the console, Prefect and MLflow, until stopped."""
    workspace = session.workspace()
    from culicast.lifecycle.servers import stack

    with suppress(KeyboardInterrupt):
        stack.up(workspace, port, lambda links: session.show(links, lambda: _show_links(links)))


@app.command()
def schedule(
    pool: Annotated[str, typer.Option(metavar="NAME", help="The work pool of the team's worker.")],
) -> None:
    """Put the schedules on the Prefect server at PREFECT_API_URL."""
    workspace = session.workspace()
    from culicast.lifecycle.servers.orchestration import deploy
    from culicast.lifecycle.servers.schedules import next_runs

    done = deploy(workspace, pool) | {"next_runs": next_runs(workspace)}

    def for_people() -> None:
        session.table(done["next_runs"], ["deployment", "when"], "No deployment has a schedule.")
        session.say("", f"To run them: prefect worker start --pool {pool}")

    session.show(done, for_people)


def _show_links(links: dict[str, Any]) -> None:
    for name in ("Console", "Prefect", "MLflow"):
        session.say(f"{name + ':':9}{links[name.lower()] or 'not served'}")
    if login := links["login"]:
        user, password = login["user"], login["password"]
        session.say(f"The tools' login is {user}:{password} (user:password).")
    session.say("Stop with Ctrl-C.")
