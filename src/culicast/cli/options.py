"""Options that several commands share."""

import re
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from culicast.core.errors import InputError

if TYPE_CHECKING:
    from culicast.core.schema import Spelling


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} is not a date; write it as 2023-07-28") from error


def day_option(help: str, *names: str) -> Any:
    return typer.Option(*names, parser=_day, metavar="DATE", help=help)


Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="OURS=THEIRS", help="Read a column under another name."),
]
Values = Annotated[
    list[str] | None,
    typer.Option("--value", metavar="COLUMN:THEIRS=OURS", help="Read a value under another word."),
]
Ignored = Annotated[
    list[str] | None, typer.Option("--ignore", metavar="COLUMN", help="Leave a column out.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="How to read a date like 03/08/2023.")
]
Decimal = Annotated[
    Literal[".", ","] | None, typer.Option(help="The decimal mark, for a number like 1,234.")
]
Sheet = Annotated[
    str | None,
    typer.Option("--sheet", "--layer", help="The workbook's sheet, or the geodata's layer."),
]


def spelling(
    columns: list[str] | None,
    ignored: list[str] | None = None,
    values: list[str] | None = None,
    **rest: Any,
) -> "Spelling":
    from culicast.core.schema import Spelling

    renamed = {}
    for pair in columns or ():
        ours, _, theirs = pair.partition("=")
        if not ours.strip() or not theirs.strip():
            raise InputError(f"--column {pair!r} is not OURS=THEIRS")
        renamed[ours.strip()] = theirs
    reworded: dict[str, dict[str, str]] = {}
    for given in values or ():
        if not (parts := re.fullmatch(r"([^:]+):(.*)=([^=]*)", given)):
            raise InputError(f"--value {given!r} is not COLUMN:THEIRS=OURS")
        reworded.setdefault(parts[1].strip(), {})[parts[2]] = parts[3]
    return Spelling(columns=renamed, values=reworded, ignore=tuple(ignored or ()), **rest)
