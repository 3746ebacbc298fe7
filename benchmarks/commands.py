"""Every command and console page, in one workspace of a usual size and one of ten times that."""

import json
import sys
import threading
from collections.abc import Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

import typer

import console_pages
import usual_inputs
from culicast.cli import app
from culicast.lifecycle import catalog
from figures import GROWTH, Figure, Trial, failed, growth, judged
from timing import Cost, culicast, measure


class Step(NamedTuple):
    words: str  # IN is the folder of inputs, and OUT one for results
    grows: bool = True  # or else it is timed in the usual workspace alone
    server: bool = False


once = partial(Step, grows=False)
FIRST_RUN = "run --through 2024-12-31"  # so that 2025 can be replayed
STEPS = [
    Step("init OUT/workspace"),
    Step("set SETTINGS"),
    Step("add areas IN/areas.geojson"),
    Step("add detections IN/detections.csv"),
    Step("add weather IN/weather.csv"),
    Step("add rasters IN/rasters"),
    Step("add facades IN/facades/photos.csv"),
    Step("add containers IN/containers.csv"),
    Step(FIRST_RUN),
    Step("forecast --as-of 2025-07-31"),
    once("forecast --from 2025-08-01 --to 2025-08-16"),
    Step("ingest"),
    Step("status"),
    Step("scorecard wnv-area"),
    Step("models compare containers 1 1"),
    Step("containers score IN/containers.csv --out OUT/scored.csv"),
    Step("containers indices IN/containers.csv --premises IN/premises.csv"),
    Step("containers kinds IN/containers.csv --plot OUT/kinds.png"),
    Step("facade score IN/facades --out OUT/grades.csv"),
    Step("facade evaluate IN/graded.csv --out OUT/evaluation.html"),
    Step("facade map IN/scores.csv --areas IN/blocks.geojson --out OUT/map"),
    Step("wnv rates IN/pools.csv --by area"),
    Step("wnv gapfill IN/series OUT/filled"),
    once("set containers.seed=1"),
    once("run containers"),
    once("models list containers"),
    once("models judge containers 2"),
    once("models promote containers 2 --force --reason timing"),
    once("models rollback containers"),
    once("models unfreeze containers"),
    once("models freeze containers"),
    once("models history containers"),
    once("models reproduce wnv-area 1"),
    once("alerts add WEBHOOK"),
    once("alerts list"),
    once("alerts test"),
    Step("alerts check"),
    once("alerts remove CHANNEL"),
    once("tokens add ana"),
    once("tokens list"),
    once("tokens revoke ana"),
    once("doctor"),
    once("console --port 0", server=True),
    once("up --port 0", server=True),
    once("remove facades"),
]
NOT_HERE = {
    "facade fetch": "its time is that of a live street imagery service",
    "schedule": "it needs a team's Prefect server; `up` makes the same deployments",
    "stage": "DVC calls it, so it is timed within `run`",
    "demo": "timed in the part demo_speed",
}
_PLAIN_MLFLOW = """
import sys, mlflow, pandas
mlflow.set_tracking_uri(sys.argv[1])
mlflow.pyfunc.load_model("models:/containers@champion").predict(pandas.read_csv(sys.argv[2]))
"""


def untimed() -> list[str]:
    """The commands that have neither a step nor a reason."""

    def names(command, *above: str) -> Iterator[str]:
        for name, below in command.commands.items():
            leaf = not hasattr(below, "commands")
            yield from [" ".join([*above, name])] if leaf else names(below, *above, name)

    return [
        name
        for name in names(typer.main.get_command(app))
        if name not in NOT_HERE and not any(f"{s.words} ".startswith(f"{name} ") for s in STEPS)
    ]


def prepare(trial: Trial) -> list[Path]:
    if lacking := untimed():
        raise SystemExit(f"Add to STEPS or NOT_HERE in commands.py: {', '.join(lacking)}")
    return [
        trial.made(f"files{rank}", partial(usual_inputs.write, times=times, seed=trial.seed))
        for rank, times in enumerate([0.3] if trial.tiny else [1, GROWTH])
    ]


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()


class _Office:
    """One size of inputs, and its workspace."""

    def __init__(self, inputs: Path, out: Path, webhook: str) -> None:
        out.mkdir()
        self.inputs, self.out, self.answers = inputs, out, {}
        settings = [f"{m.name}.{each}" for m in catalog.models() for each in m.demo_settings]
        self._stand_ins = {"SETTINGS": settings, "WEBHOOK": [webhook]}

    def take(self, step: Step) -> Cost:
        where = [] if step.words.startswith("init") else ["-C", self.out / "workspace"]
        words = [each for word in step.words.split() for each in self._spelled(word)]
        printed = self.out / "printed.json"
        cost = culicast(*where, "--json", *words, out=printed, server=step.server)
        if not step.server:
            self.answers[step.words] = json.loads(printed.read_text())
        if step.words == FIRST_RUN:  # small generated data may fail the gate
            for each in self.answers[FIRST_RUN]:
                if "champion" not in each["aliases"]:
                    self.take(Step(f"models promote {each['model']} 1 --force --reason timing"))
        return cost

    def _spelled(self, word: str) -> list[object]:
        if word == "CHANNEL":
            return [self.answers["alerts add WEBHOOK"]["channel"]]
        head, _, rest = word.partition("/")
        folder = {"IN": self.inputs, "OUT": self.out}.get(head)
        return [folder / rest] if folder else self._stand_ins.get(word, [word])

    def stages(self) -> dict[str, Cost]:
        return {
            f"`run`: {each['model']}, {stage}": Cost(seconds)
            for each in self.answers[FIRST_RUN]
            for stage, seconds in each["stage_seconds"].items()
        }

    def plain_mlflow(self) -> Cost:
        registry, survey = self.answers["status"]["tracking_uri"], self.inputs / "containers.csv"
        return measure(sys.executable, "-c", _PLAIN_MLFLOW, registry, survey)


def _figure(what: str, costs: list[Cost]) -> Figure:
    return growth(what, *costs) if len(costs) > 1 else Figure(what, *costs)


def figures(trial: Trial) -> Iterator[Figure]:
    webhook = HTTPServer(("127.0.0.1", 0), _Webhook)
    threading.Thread(target=webhook.serve_forever, daemon=True).start()
    address = f"json://127.0.0.1:{webhook.server_port}"
    offices = [_Office(each, trial.scratch / each.name, address) for each in prepare(trial)]
    yield Figure("the usual input", f"{usual_inputs.USUAL}; the demo's settings")
    yield from (Figure(f"`{name}`", why, verdict="skipped") for name, why in NOT_HERE.items())
    for step in STEPS:
        try:
            costs = [office.take(step) for office in offices[: None if step.grows else 1]]
            yield _figure(f"`{step.words}`", costs)
        except (ChildProcessError, KeyError) as error:  # the latter, if an earlier step failed
            yield failed(f"`{step.words}`", error)
    stages = [office.stages() for office in offices]
    yield from (_figure(name, [each[name] for each in stages]) for name in stages[0])
    yield _figure("`mlflow.pyfunc.load_model`, and scoring", [o.plain_mlflow() for o in offices])
    yield from _pages(offices)


def _pages(offices: list[_Office]) -> Iterator[Figure]:
    """The usual workspace gets 50 versions, and the large one ten times that."""
    counts = [50 * GROWTH**rank for rank in range(len(offices))]
    views = list(map(console_pages.measure, (each.out / "workspace" for each in offices), counts))
    for page, last in views[-1].items():
        costs = [Cost(each[page]["median"] / 1000) for each in views]
        yield _figure(f"console: {page}, {counts[0]} versions, median", costs)
        figure = ", ".join(f"{name} {took:,.0f} ms" for name, took in last.items())
        what = f"console: {page}, {counts[-1]} versions"
        yield judged(what, figure, "a median under 300 ms", last["median"] < 300)
