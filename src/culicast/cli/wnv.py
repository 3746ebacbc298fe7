"""West Nile commands on plain files."""

from pathlib import Path
from typing import Annotated

import typer

from culicast.cli import options
from culicast.cli.session import group, session

app = group("West Nile virus tools that need no workspace.")


# An option takes one value, so the further columns of `--by a b` arrive as extra arguments.
@app.command(context_settings={"allow_extra_args": True})
def rates(
    context: typer.Context,
    pools: Annotated[Path, typer.Argument(metavar="POOLS", help="Has pool_size and result.")],
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN...", help="One rate per value of these.")
    ] = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Infection rates per 1,000, from pools of any sizes."""
    from culicast.wnv.rates import infection_rates, read_pools

    if context.args and not by:
        raise typer.BadParameter(f"{context.args[0]!r} is one argument too many; use --by")
    keys = list(dict.fromkeys([*(by or ()), *context.args]))
    spelling = options.spelling(columns, decimal=decimal, sheet=sheet)
    table = infection_rates(read_pools(pools, keys, spelling), keys)
    rows = table.to_dict("records")
    session.show(rows, lambda: session.table(rows, list(table.columns), ""))
