"""Commands on container surveys."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from culicast.cli import options
from culicast.cli.outputs import writing
from culicast.cli.session import group, session
from culicast.core.errors import InputError, some

app = group("Which water containers hold Aedes pupae.")

Survey = Annotated[Path, typer.Argument(metavar="SURVEY", help="One row per container.")]
_UPPER_BOUNDS = (
    "The House and Breteau indices are upper bounds, since premises with no container are not "
    "counted. List all the premises inspected with --premises."
)
_ENDS = ("", "_low", "_high")
_PICTURES = (".png", ".svg", ".pdf")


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
    from culicast.containers.scoring import score_table, variables_with_units
    from culicast.lifecycle.registry.roles import roles
    from culicast.lifecycle.registry.stored import champion
    from culicast.lifecycle.registry.versions import Registry

    spelling = options.spelling(columns, decimal=decimal, sheet=sheet)
    with champion(workspace, "containers") as stored, writing("containers score") as outputs:
        details, version = stored.facts["details"], stored.version
        variables = variables_with_units(stored.weights, lambda: stored.training)
        done = score_table(table, out, spelling, variables, stored.predict, outputs)
    threshold = details["chosen"]["threshold"]
    session.show(
        done
        | {
            "version": version.number,
            "forced": roles(Registry(workspace), "containers").marks(version.number)["forced"],
            "threshold": threshold,
            "copies": list(outputs.copies.values()),
        },
        lambda: session.say(
            f"Scored {done['rows']:,} containers with version {version.number}: {out}",
            f"To treat, with a probability of {threshold:.4g} or more: {done['to_treat']:,}",
            f"Unseen categories, or words among numbers: {done['unseen_categories']:,}",
            f"Empty cells: {done['empty_cells']:,}",
            *outputs.notes,
        ),
    )


@app.command()
def indices(
    survey: Survey,
    premises: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="All premises inspected: premise, stratum, residents."),
    ] = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    ignored: options.Ignored = None,
    premises_sheet: Annotated[str | None, typer.Option(help="The sheet of --premises.")] = None,
) -> None:
    """House, Container and Breteau indices by stratum, with 95% intervals.

    The survey has premise, larvae or pupae (counts or yes/no), and maybe stratum, block and
    kind. A container is positive if it has larvae or pupae.
    """
    from culicast.containers.field.indices import survey_indices
    from culicast.containers.field.survey import read_for_indices

    notes = [] if premises else [_UPPER_BOUNDS]
    spelling = options.spelling(columns, ignored, decimal=decimal, sheet=sheet)
    strata = survey_indices(*read_for_indices(survey, premises, spelling, notes, premises_sheet))
    unclassed = sum((Counter(row["unclassed_kinds"]) for row in strata), Counter[str]())
    if unclassed:
        named = some((f"{kind} ({count:,})" for kind, count in unclassed.most_common()), 30)
        notes.append(
            f"Kinds with no LIRAa class: {named}. To class one, put its code in front, as in "
            "'A2 - tonel'."
        )
    rows = [row | {"upper_bounds": not premises, "notes": notes} for row in strata]
    session.show(rows, lambda: _show_indices(rows))
    _tell(notes)


def _show_indices(rows: list[dict[str, Any]]) -> None:
    from culicast.containers.field.liraa import places_to_show

    def line(row: dict[str, Any]) -> dict[str, Any]:
        bound = " (at most)" if row["upper_bounds"] else ""
        doubt = f" ({row['band_low']} to {row['band_high']})"
        # Breteau's too, or it would seem to be under the House index.
        style = f".{places_to_show(*(row['house_index' + end] for end in _ENDS))}f"
        shown = {
            "stratum": row["stratum"],
            "premises": row["premises"],
            "containers": row["containers"],
            f"House{bound}": _interval(row, "house_index", style),
            f"band{bound}": row["band"] + doubt
            if row["band_low"] != row["band_high"]
            else row["band"],
            "Container": _interval(row, "container_index", ".1f"),
            f"Breteau{bound}": _interval(row, "breteau_index", style),
        }
        per_person = {"pupae per person": _interval(row, "pupae_per_person", ".2f")}
        return shown | per_person if with_residents else shown

    with_residents = any(row["residents"] for row in rows)
    _table([line(row) for row in rows])
    session.say(
        "",
        "Indices are per 100, with 95% intervals.",
        "The House index is satisfactory under 1, on alert from 1 to 3.9, and at risk above.",
    )
    if rows[0]["classes"]:
        session.say("", "Positive containers by LIRAa class:")
        _table([{"stratum": row["stratum"], **row["classes"]} for row in rows])


@app.command()
def kinds(
    survey: Survey,
    out: Annotated[Path | None, typer.Option(metavar="CSV", help="Save the table.")] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw it, as PNG, SVG or PDF.")
    ] = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Key containers: each kind's share of the containers and of the pupae.

    The survey has kind, pupae, and premise or group. If pupae is yes/no, the share is of the
    positive containers.
    """
    from culicast.containers.field.key_containers import (
        as_sheet,
        key_containers,
        key_containers_plot,
    )
    from culicast.containers.field.survey import read_for_kinds
    from culicast.core.export import write_sheet
    from culicast.core.outputs import check_not_input

    written = [path.resolve() for path in (out, plot) if path]
    for path in written:
        check_not_input(path, [survey])
    if len(set(written)) < len(written) or any(map(Path.is_dir, written)):
        raise InputError("--out and --plot must each be a file of its own")
    if plot and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot {plot} must end in one of {', '.join(_PICTURES)}")
    notes: list[str] = []
    spelling = options.spelling(columns, decimal=decimal, sheet=sheet)
    table = key_containers(read_for_kinds(survey, spelling, notes))
    with writing("containers kinds") as outputs:
        if out:
            with outputs.staged(out) as draft:
                write_sheet(draft, as_sheet(table))
        if plot:
            with outputs.staged(plot) as draft:
                key_containers_plot(table).savefig(draft, format=plot.suffix[1:], dpi=150)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    lines = [
        {
            "kind": row["kind"],
            "containers": row["containers"],
            "with pupae": row["positive"],
            "share of containers": _interval(row, "container_share", ".1%"),
            f"share of {row['share_of']}": _interval(row, "pupae_share", ".1%"),
        }
        for row in rows
    ]
    session.show(rows, lambda: _table(lines))
    _tell(notes + outputs.notes)


def _interval(row: Mapping[str, Any], name: str, style: str) -> str:
    value, low, high = (row[name + end] for end in _ENDS)
    if high is None:
        return "n/a" if value is None else format(value, style)
    return f"{value:{style}} ({low:{style}} to {high:{style}})"


def _table(lines: list[dict[str, Any]]) -> None:
    session.table(lines, list(lines[0]), "")


def _tell(notes: list[str]) -> None:
    for note in notes:
        print(note, file=session.messages)
