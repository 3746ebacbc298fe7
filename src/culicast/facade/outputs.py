"""What the facade commands ask of an `--out`, beyond the rule in `core.outputs`."""

from collections.abc import Iterable
from pathlib import Path

from culicast.core.errors import InputError


def check_not_input(out: Path, inputs: Iterable[Path]) -> None:
    if out.exists() and any(each.exists() and out.samefile(each) for each in inputs):
        raise InputError(f"{out} is an input, and would be overwritten; give another --out")
