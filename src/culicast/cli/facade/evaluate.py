"""`facade evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from culicast.cli import options
from culicast.cli.session import group, session
from culicast.core.errors import InputError

app = group()
_SHOWN = ("accuracy", "within_one", "over_two", "mae", "kappa", "poor_recall")


@app.command()
def evaluate(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Has grade and prediction.")],
    out: Annotated[
        Path | None, typer.Option(metavar="HTML", dir_okay=False, help="Also write a report.")
    ] = None,
    columns: options.Columns = None,
    ignored: options.Ignored = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Judge predicted grades, beside a constant baseline.

    TABLE may also have fold, group and source, and image with rater where several people graded a
    photo. Fractional predictions are rounded. Rows with no grade or prediction are left out.
    """
    from culicast.core.files import write_text
    from culicast.core.metrics import decimals, describe_gain
    from culicast.facade.evaluation.summary import summarise
    from culicast.facade.evaluation.table import read_graded

    spelling = options.spelling(columns, ignored, decimal=decimal, sheet=sheet)
    rows, details = read_graded(table, spelling)
    if out is None:
        metrics = summarise(rows)
    elif out.exists() and out.samefile(table):
        raise InputError(f"--out would overwrite {table}; name another file")
    else:
        from culicast.facade.evaluation import report

        evaluation = report.evaluate(rows, details)
        write_text(out, evaluation.page)
        metrics = dict(evaluation.metrics)

    def for_people() -> None:
        lines = [
            {"score": name, "model": decimals(metrics[name])}
            | {"baseline": decimals(metrics[f"baseline_{name}"])}
            for name in _SHOWN
        ]
        session.table(lines, list(lines[0]), "")
        session.say(
            f"On {len(rows):,} photos, the model {metrics['standing']} its baseline: its gain in "
            f"mean absolute error is {describe_gain(metrics['gain'])}.",
            *details["notes"],
            *([f"The report is {out}"] if out else []),
        )

    told = {name: details[name] for name in ("labels", "left_out", "notes")}
    session.show(metrics | told | {"report": out}, for_people)
