"""A million generated containers through the commands, with default settings."""

from collections.abc import Iterator
from pathlib import Path

from culicast.containers.generate import generate
from figures import Figure, Trial, judged
from timing import culicast

BOUND_MB = 2048


def prepare(trial: Trial) -> Path:
    rows = 2000 if trial.tiny else 1_000_000
    return trial.made("million", lambda to: generate(to, rows, trial.seed)) / "containers.csv"


def figures(trial: Trial) -> Iterator[Figure]:
    root, survey = trial.scratch / "workspace", prepare(trial)
    culicast("init", root)
    if trial.tiny:
        culicast("-C", root, "set", "containers.candidates=logistic", "containers.folds=3")
    for name, *arguments in (
        ("add", "containers", survey),
        ("run", "containers"),
        ("containers score", survey, "--out", trial.scratch / "scored.csv"),
    ):
        cost = culicast("-C", root, *name.split(), *arguments)
        target = "bounded memory, taken as 2 GB"
        yield judged(f"`{name}`, a million rows", cost, target, cost.megabytes < BOUND_MB)
