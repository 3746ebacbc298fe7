"""The demo, which has its own generated data."""

from collections.abc import Iterator

from figures import Figure, Trial
from timing import culicast


def figures(trial: Trial) -> Iterator[Figure]:
    if trial.tiny:
        yield Figure("`demo`", "it has no tiny form", verdict="skipped")
    else:
        yield Figure("`demo`", culicast("demo", trial.scratch / "demo"))
