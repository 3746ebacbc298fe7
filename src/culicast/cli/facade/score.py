"""`facade score`."""

from pathlib import Path
from typing import Annotated

import typer

from culicast.cli.session import group, session

app = group()


@app.command()
def score(
    photos: Annotated[Path, typer.Argument(metavar="PHOTOS", help="A folder, or one photo.")],
    out: Annotated[Path, typer.Option(metavar="CSV", help="One row for each photo.")],
) -> None:
    """Grade photos with the champion. Run it again to resume, or to grade only new photos."""
    workspace = session.workspace()
    from culicast.core.files import digest
    from culicast.facade.scoring import check_paths, score_folder
    from culicast.lifecycle.registry.stored import champion

    check_paths(photos, out)
    with champion(workspace, "facade") as stored:
        version = stored.version
        memory = workspace.state / "cache" / "scores" / digest(version.run_id, photos.resolve())
        done = score_folder(photos, out, stored.predict, memory)

    def for_people() -> None:
        session.say(
            f"Graded {done['graded']:,} of {done['photos']:,} photos with version "
            f"{version.number}, into {out}",
            *(f"  {count:,} {problem}" for problem, count in done["problems"].items()),
        )

    session.show(done | {"version": version.number, "out": out}, for_people)
