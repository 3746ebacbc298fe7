"""`facade score`."""

from pathlib import Path
from typing import Annotated

import typer

from culicast.cli import options
from culicast.cli.outputs import writing
from culicast.cli.session import group, session
from culicast.core.errors import some

app = group()


@app.command()
def score(
    photos: Annotated[Path, typer.Argument(metavar="PHOTOS", help="A folder, or one photo.")],
    out: Annotated[Path, typer.Option(metavar="CSV", help="One row for each photo.")],
    columns: options.Columns = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
) -> None:
    """Grade photos with the champion. Run it again to resume, or to grade only new photos.

    The options for tables apply to a photos.csv in the folder.
    """
    workspace = session.workspace()
    from culicast.facade.scoring import check_paths, score_folder
    from culicast.lifecycle.registry.roles import roles
    from culicast.lifecycle.registry.stored import champion
    from culicast.lifecycle.registry.versions import Registry

    check_paths(photos, out)
    spelling = options.spelling(columns, date_order=date_order, decimal=decimal)
    with (
        champion(workspace, "facade") as stored,
        writing("facade score") as outputs,
        outputs.staged(out) as draft,
    ):
        version, memory = stored.version, workspace.state / "cache" / "facade-scores.db"
        done = score_folder(photos, draft, stored.predict, version.run_id, memory, spelling)

    def for_people() -> None:
        session.say(
            f"Graded {done['graded']:,} of {done['photos']:,} photos with version "
            f"{version.number}, into {out}",
            *(f"  {count:,} {problem}" for problem, count in done["problems"].items()),
        )
        if done["other_files"]:
            session.say(f"Skipped, since their names are not photos': {done['other_files']:,}")
        if unmatched := done["unmatched"]:
            session.say(
                f"Rows of photos.csv that name no photo, and were not used: {some(unmatched, 3)}. "
                "Give each photo's path from the folder, with its ending"
            )
        for note in outputs.notes:
            session.say(note)

    forced = roles(Registry(workspace), "facade").marks(version.number)["forced"]
    kept = {"edited_copy": outputs.copies.get(out), "copies": list(outputs.copies.values())}
    session.show(
        done | kept | {"version": version.number, "forced": forced, "out": out}, for_people
    )
