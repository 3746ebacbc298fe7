"""Commands on alerts and their channels."""

import sys
from typing import Annotated

import typer

from culicast.cli.session import group, session
from culicast.core.errors import InputError, UnreachableError, some

app = group("Where alerts go, and which hold now.")


@app.command()
def add(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="An Apprise address; - reads it from the input.")
    ],
) -> None:
    """Add a channel. Its address is kept out of git."""
    workspace = session.workspace()
    from culicast.lifecycle.alerts.addresses import add_channel

    name = add_channel(workspace, sys.stdin.readline().strip() if url == "-" else url)
    told = f"Added {name}. Try it with `culicast alerts test`."
    session.show({"channel": name}, lambda: session.say(told))


@app.command()
def remove(name: Annotated[str, typer.Argument(metavar="CHANNEL")]) -> None:
    """Remove a channel."""
    workspace = session.workspace()
    from culicast.lifecycle.alerts.addresses import remove_channel

    remove_channel(workspace, name)
    session.show({"channel": name}, lambda: session.say(f"Removed {name}"))


@app.command("list")
def list_() -> None:
    """List the channels."""
    workspace = session.workspace()
    from culicast.lifecycle.alerts import channels

    rows = [{"channel": name} for name in channels(workspace)]
    session.show(rows, lambda: session.table(rows, ["channel"], "No channel has been added."))


@app.command()
def test() -> None:
    """Send a trial message on every channel."""
    workspace = session.workspace()
    from culicast.lifecycle.alerts.addresses import channels, deliver

    if not (found := channels(workspace)):
        raise InputError("There is no channel; add one with `culicast alerts add URL`")
    title, body = f"{workspace.root.name}: A trial alert", "Alerts will arrive here."
    if failed := [name for name, channel in found.items() if not deliver(channel, title, body)]:
        raise UnreachableError(f"The message did not reach {some(failed)}; check the address")
    session.show({"channels": list(found)}, lambda: session.say(f"Sent to {some(found)}"))


@app.command()
def check() -> None:
    """Send the alerts that are new, and list all that hold."""
    workspace = session.workspace()
    from culicast.lifecycle.alerts.sending import check

    rows = check(workspace)
    columns = ["when", "title", "body", "delivered"]
    session.show(rows, lambda: session.table(rows, columns, "Nothing needs attention."))
