"""Serving the operators' console, and the tokens that open it."""

from dataclasses import asdict
from typing import Annotated, Literal

import typer

from culicast.cli.session import group, session

app = group()
token_commands = group("Give and revoke named tokens for the console.")
app.add_typer(token_commands, name="tokens")
Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command()
def console(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")
    ] = 8765,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    names: Annotated[
        list[str] | None,
        typer.Option("--allow-host", metavar="NAME", help="A name by which a team reaches it."),
    ] = None,
) -> None:
    """Serve the operators' web pages."""
    workspace = session.workspace()
    from culicast.console.server import serve

    def announce(url: str) -> None:
        how = "" if "token=" in url else " Log in with a token from `culicast tokens add`."
        session.show({"url": url}, lambda: session.say(f"Console: {url}{how}"))

    serve(workspace, host, port, names or [], announce)


@token_commands.command()
def add(
    name: Name,
    role: Annotated[
        Literal["viewer", "operator"],
        typer.Option(help="A viewer only looks; an operator also acts."),
    ] = "viewer",
) -> None:
    """Make a token for one person, and print it once."""
    from culicast.lifecycle.servers import tokens

    token = tokens.add(session.workspace(), name, role)
    told = f"{name} can log in as {role} with this token, which is not shown again:"
    session.show({"name": name, "role": role, "token": token}, lambda: session.say(told, token))


@token_commands.command("list")
def list_() -> None:
    """List who has a token."""
    from culicast.lifecycle.servers import tokens

    holders = [asdict(each) for each in tokens.holders(session.workspace()).values()]
    empty = "No named tokens; see `culicast tokens add --help`."
    session.show(holders, lambda: session.table(holders, ["name", "role", "created"], empty))


@token_commands.command()
def revoke(name: Name) -> None:
    """End a token, and the sessions that it opened."""
    from culicast.lifecycle.servers import tokens

    tokens.revoke(session.workspace(), name)
    session.show({"name": name}, lambda: session.say(f"Revoked the token of {name}"))
