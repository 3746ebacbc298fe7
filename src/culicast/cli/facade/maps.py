"""`facade map`."""

import json
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import typer

from culicast.cli import options
from culicast.cli.outputs import writing
from culicast.cli.session import group, session

app = group()
_PRINTED = 10
_COLUMNS = {
    "area": "rank name buildings share_poor share_poor_low share_poor_high mean_grade age_years",
    "building": "rank building image area photos chance_poor mean_grade",
}


@app.command("map")
def map_scores(
    scores: Annotated[Path, typer.Argument(metavar="SCORES", help="Has grade, lon and lat.")],
    areas: Annotated[
        Path, typer.Option(metavar="FILE", exists=True, help="Polygons of blocks or tracts.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", file_okay=False, help="Default: ./SCORES-map."),
    ] = None,
    budget: Annotated[
        int,
        typer.Option(
            metavar="N", min=1, max=10**9, help="How many areas, or buildings, can be visited."
        ),
    ] = 20,
    min_photos: Annotated[
        int,
        typer.Option(
            metavar="N", min=1, max=10**6, help="With fewer buildings, an area is unknown."
        ),
    ] = 5,
    by: Annotated[
        Literal["area", "building"], typer.Option(help="What the worklist ranks.")
    ] = "area",
    destination: Annotated[
        str | None,
        typer.Option(
            "--publish", metavar="DESTINATION", help="Also copy to a folder, or s3://BUCKET/PREFIX."
        ),
    ] = None,
    columns: options.Columns = None,
    ignored: options.Ignored = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
    sheet: Annotated[str | None, typer.Option(help="The scores' sheet, in a workbook.")] = None,
    layer: Annotated[str | None, typer.Option(help="The areas' layer.")] = None,
) -> None:
    """Map poor facades by block or tract, and rank where to visit.

    SCORES is what `facade score` writes, or people's own grades. Several photos of one building
    count once. --column serves both files: area and name are the areas', and the rest the scores'.
    """
    from culicast.core.tables import about
    from culicast.facade.maps.inputs import read_blocks, read_scores
    from culicast.facade.maps.publish import files_in, publish, send
    from culicast.facade.maps.survey import Plan, survey
    from culicast.sources.destinations import check_destination

    if destination:
        check_destination(destination)
    spelling = options.spelling(
        columns, ignored, date_order=date_order, decimal=decimal, sheet=sheet
    )
    blocks, notes = read_blocks(areas, spelling, layer)
    table = read_scores(scores, spelling)
    files = files_in(out or Path(f"{scores.stem}-map"), [scores, areas])
    with about(str(scores)):
        found = survey(table, blocks, Plan(by, budget, min_photos, date.today(), bool(destination)))
    found = replace(found, notes=[*found.notes, *notes])
    with writing("facade map") as outputs:
        publish(found, files, outputs)
        address = send(found, files, destination) if destination else None

    known = int(found.known.sum())
    first = json.loads(
        found.worklist.head(_PRINTED)[_COLUMNS[by].split()].to_json(orient="records")
    )
    result = {
        "photos": int(found.areas["photos"].sum()),
        "buildings": len(found.buildings),
        "left_off": found.left_off,
        "corrected": found.corrected,
        "areas_known": known,
        "areas_unknown": len(blocks) - known,
        "share_poor_from": "p1 + p2" if found.from_chances else "grades",
        "by": by,
        "budget": budget,
        "visits": len(found.worklist),
        "notes": found.notes,
        "files": files,
        "copies": list(outputs.copies.values()),
        "published": address,
    }

    def for_people() -> None:
        session.table(first, _COLUMNS[by].split(), "No area has enough photos to be ranked.")
        session.say(
            f"Photos mapped: {result['photos']:,}. Buildings: {len(found.buildings):,}. "
            f"Areas known: {known:,}. Unknown, which is not safe: {len(blocks) - known:,}.",
            f"The share poor comes from {result['share_poor_from']}.",
            *found.notes,
            f"The worklist, for a budget of {budget:,} {by}s, is {files['worklist']}",
            f"The sheet to print for a crew is {files['worklist_page']}",
            f"The map is {files['map']}",
            "Both pages link to their Italian and Portuguese versions.",
            *outputs.notes,
            *([f"Published to {address}"] if address else []),
        )

    session.show(result, for_people)
