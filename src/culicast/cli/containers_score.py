"""Scoring a container survey with the champion."""

from pathlib import Path
from typing import Annotated

import typer

from culicast.cli import options
from culicast.cli.session import group, session
from culicast.core.errors import InputError

app = group()


@app.command()
def score(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A row for each container.")],
    out: Annotated[Path, typer.Option(metavar="CSV", help="The table, with `probability`.")],
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Add each container's chance of holding pupae, with the champion."""
    workspace = session.workspace()
    from culicast.containers.scoring import score_table
    from culicast.lifecycle.registry.stored import opened
    from culicast.lifecycle.registry.versions import CHAMPION, Registry

    spelling = options.spelling(columns, decimal=decimal, sheet=sheet)
    registry = Registry(workspace)
    version = registry.holder("containers", CHAMPION)
    if version is None:
        raise InputError("containers has no champion; train one with `culicast run containers`")
    with opened(registry, version) as champion:
        details = champion.facts["details"]
        done = score_table(table, out, spelling, details["columns"], champion.predict)
    threshold = details["chosen"]["threshold"]
    session.show(
        done | {"version": version.number, "threshold": threshold},
        lambda: session.say(
            f"Scored {done['rows']:,} containers with version {version.number}: {out}",
            f"To treat, with a probability of {threshold:.4g} or more: {done['to_treat']:,}",
            f"Unseen categories, or words among numbers: {done['unseen_categories']:,}",
            f"Empty cells: {done['empty_cells']:,}",
        ),
    )
