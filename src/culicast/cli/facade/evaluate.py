"""`facade evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from culicast.cli import options
from culicast.cli.outputs import writing
from culicast.cli.session import group, session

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
    """Judge predicted grades, beside a baseline: the column of that name, or the median grade.

    TABLE may also have fold, group and source, and image with rater where several people graded a
    photo. Fractional predictions are rounded. Rows that lack any of the grades are left out.
    """
    from culicast.core.metrics import decimals, describe_gain
    from culicast.core.outputs import check_not_input
    from culicast.facade.evaluation.summary import describe_baseline, summarise
    from culicast.facade.evaluation.table import read_graded

    spelling = options.spelling(columns, ignored, decimal=decimal, sheet=sheet)
    rows, details = read_graded(table, spelling)
    details["baseline"] += f", which {describe_baseline(rows)}"
    with writing("facade evaluate") as outputs:
        if out is None:
            metrics = summarise(rows)
        else:
            from culicast.facade.evaluation import report

            check_not_input(out, [table])
            evaluation = report.evaluate(rows, details)
            with outputs.staged(out) as draft:
                draft.write_text(evaluation.page, encoding="utf-8")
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
            f"The baseline is {details['baseline']}.",
            *details["notes"],
            *([f"The report is {out}"] if out else []),
            *outputs.notes,
        )

    told = {name: details[name] for name in ("baseline", "labels", "left_out", "notes")}
    session.show(
        metrics | told | {"report": out, "copies": list(outputs.copies.values())}, for_people
    )
