"""What the parts of `everything.py` are given, and the rows that they give back."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from timing import Cost

GROWTH = 10  # how many times larger the large inputs are
_NOISE = 1.3  # work that is linear can exceed its input's growth by this, from caches and sorting


class Trial(NamedTuple):
    kept: Path  # for inputs, which parts and later runs share
    scratch: Path  # empty, and for this part alone
    seed: int
    tiny: bool  # only to check that the part runs

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A folder of inputs, which `make` fills unless it has done so before."""
        folder = self.kept / f"{name}-{'tiny-' if self.tiny else ''}{self.seed}"
        with FileLock(folder.with_suffix(".lock")):
            if not (folder / "whole").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                (folder / "whole").touch()
        return folder


class Figure(NamedTuple):
    what: str
    figure: object
    target: str = ""
    verdict: str = ""


def reference_data() -> Path:
    return Path(os.environ["CULICAST_REFERENCE_DATA"])


def judged(what: str, figure: object, target: str, met: bool) -> Figure:
    return Figure(what, figure, target, "met" if met else "**missed**")


def failed(what: str, error: object) -> Figure:
    lines = str(error).strip().splitlines() or ["killed"]
    cause = next((line for line in reversed(lines) if "Error" in line), lines[-1])
    return Figure(what, cause[:300], verdict="**failed**")


def faster(what: str, ours: Cost, theirs: Cost, least: float) -> Figure:
    ratio = theirs.seconds / ours.seconds
    return judged(what, f"{ratio:.1f}x: {ours} against {theirs}", f"{least}x", ratio >= least)


def growth(what: str, usual: Cost, large: Cost) -> Figure:
    """Of time or of memory, whichever grows more."""
    grown = max(after / before for before, after in zip(usual, large, strict=True) if before)
    figure = f"{usual}; on {GROWTH}x the input, {large}: {grown:.1f}x"
    return judged(what, figure, "grows no faster than its input", grown <= GROWTH * _NOISE)
