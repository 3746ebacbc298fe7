"""`facade fetch`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from culicast.cli import options
from culicast.cli.outputs import writing
from culicast.cli.session import group, session
from culicast.core.errors import InputError

if TYPE_CHECKING:
    from culicast.facade.street.fetching import Fetched

app = group()

_REASONS = {
    "along_the_street": "look along the street, as dash cameras do",
    "duplicate": "repeat another picture",
    "failed": "could not be downloaded",
    "no_heading": "have no heading",
    "no_open_licence": "have no open licence",
    "street_unknown": "are flat, on a street whose direction is unknown",
    "too_old": "are older than --since, or undated",
    "unusable": "are too large, too small or not whole panoramas",
}


def _file(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, exists=True, dir_okay=False)


@app.command()
def fetch(
    service: Annotated[
        Literal["mapillary", "panoramax", "kartaview", "street-view"],
        typer.Argument(metavar="SERVICE", help="mapillary, panoramax, kartaview or street-view."),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", file_okay=False, help="For JPEGs and photos.csv.")
    ],
    areas: Annotated[Path | None, _file("FILE", "Polygons, with an area column.")] = None,
    streets: Annotated[Path | None, _file("FILE", "Lines, to look to both sides of.")] = None,
    points: Annotated[Path | None, _file("TABLE", "Buildings: lon, lat, maybe building.")] = None,
    spacing: Annotated[
        int, typer.Option(min=5, max=1000, metavar="METRES", help="Between photos along a street.")
    ] = 20,
    setback: Annotated[
        int, typer.Option(min=5, max=25, metavar="METRES", help="From a street to its buildings.")
    ] = 12,
    since: Annotated[date | None, options.day_option("Leave out older and undated photos.")] = None,
    limit: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most photos that one run adds.")
    ] = 1000,
    licensed: Annotated[
        bool,
        typer.Option(
            "--i-hold-a-google-licence",
            help="States that Google has licensed you to store and analyse Street View imagery.",
        ),
    ] = False,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Download photos of facades from street imagery. Run it again to go on.

    Give one of --areas, --streets and --points. Mapillary needs MAPILLARY_TOKEN.
    """
    given = [path for path in (areas, streets, points) if path]
    if len(given) != 1:
        raise InputError("say where to look with exactly one of --areas, --streets and --points")

    from culicast.core.areas import read_areas
    from culicast.core.outputs import check_not_input
    from culicast.facade.paths import MANIFEST
    from culicast.facade.street import targets
    from culicast.facade.street.fetching import fetch_photos
    from culicast.facade.street.folder import STATE
    from culicast.sources.street import connect

    (source,) = given
    check_not_input(out / MANIFEST, given)
    client = connect(service, out / STATE, licensed)
    spelling = options.spelling(columns, decimal=decimal, sheet=sheet)
    wanted: targets.Areas | targets.Spots
    if areas:
        wanted = targets.Areas(read_areas(source, spelling), spacing, setback)
    elif streets:
        wanted = targets.read_streets(source, sheet, spacing, setback)
    else:
        wanted = targets.read_points(source, spelling)
    with _progress_shown(), writing("facade fetch") as outputs:
        fetched = fetch_photos(client, wanted, out, outputs, limit, since)
    result = asdict(fetched) | {"copies": list(outputs.copies.values())}
    session.show(result, lambda: session.say(*_summary(fetched), *outputs.notes))


@contextmanager
def _progress_shown() -> Iterator[None]:
    logger, handler = logging.getLogger("culicast"), logging.StreamHandler(session.messages)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _summary(fetched: "Fetched") -> Iterator[str]:
    yield f"Photos added: {fetched.added:,}. {fetched.table} lists {fetched.photos:,}."
    yield f"Images that the searches found: {fetched.listed:,}."
    for reason, count in fetched.left_out.items():
        yield f"  left out because they {_REASONS[reason]}: {count:,}"
    if fetched.unseen:
        yield f"Places that no usable image faces: {fetched.unseen:,}."
    if not fetched.complete:
        yield "Stopped at --limit, so part of the ground is not covered. Run it again to go on."
