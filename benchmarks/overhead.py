"""What Culicast costs beyond the tools that it starts. Needs CULICAST_REFERENCE_DATA."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from figures import Figure, Trial, judged, reference_data

CULICAST = Path(sys.executable).with_name("culicast")

# Each is a fresh process in a fresh folder, doing the least that its tool can.
START_UPS = {
    "Prefect": "from prefect import flow\n@flow\ndef nothing(): pass\nnothing()",
    "Great Expectations": "import great_expectations as gx; gx.get_context(mode='ephemeral')",
    "DVC": "from dvc.repo import Repo; Repo.init(no_scm=True).status()",
    "Ray": (
        "from culicast.core.settings import Resources\n"
        "from culicast.lifecycle.compute.cluster import ray_tasks\n"
        "with ray_tasks('', Resources(), False) as (spread, _): spread(lambda: 0, [()])"
    ),
    "MLflow": "import mlflow; mlflow.MlflowClient('sqlite:///mlflow.db').search_experiments()",
}
TRAINING = """
import sys
from pathlib import Path
from culicast.core.model import in_turn
from culicast.lifecycle.storage import load_tables
from culicast.wnv.area.model import MODEL
MODEL.train(load_tables(Path(sys.argv[1])), MODEL.params(), in_turn)
"""


def seconds(*command: object, folder: Path | None = None) -> float:
    variables = dict(os.environ)
    if folder:
        variables |= {
            "PREFECT_HOME": str(folder),
            "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
            "DVC_SITE_CACHE_DIR": str(folder),
        }
    began = time.perf_counter()
    words = [str(word) for word in command]
    subprocess.run(words, cwd=folder, env=variables, check=True, capture_output=True)
    return time.perf_counter() - began


def race(name: str, ours: list[object], peer: str, limit: float, tries: int) -> Figure:
    pairs = [(seconds(CULICAST, *ours), seconds(sys.executable, "-c", peer)) for _ in range(tries)]
    mine, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
    return within(f"`{name}` against `{peer}`, median of {tries}", mine, theirs, limit)


def within(what: str, ours: float, theirs: float, limit: float) -> Figure:
    figure = f"{ours / theirs:.2f}x: {ours:.3g} s against {theirs:.3g} s"
    return judged(what, figure, f"at most {limit}x", ours <= limit * theirs)


def figures(trial: Trial) -> Iterator[Figure]:
    root, tries = trial.scratch / "workspace", 1 if trial.tiny else 5
    seconds(CULICAST, "init", root)
    for file in ("areas.geojson", "detections.csv", "weather.csv"):
        seconds(CULICAST, "-C", root, "add", Path(file).stem, reference_data() / "italy" / file)
    shutil.rmtree(root / ".culicast" / "validation")  # so that the run validates too
    run = [CULICAST, "-C", root, "run", "--through", "2022-12-31"]
    whole = seconds(*run)

    prepared = root / "build" / "wnv-area" / "prepared"
    parts = {"training": seconds(sys.executable, "-c", TRAINING, prepared)}
    for tool, code in START_UPS.items():
        folder = Path(tempfile.mkdtemp(dir=trial.scratch))
        parts[tool] = seconds(sys.executable, "-c", code, folder=folder)
    listed = ", ".join(f"{name} {took:.1f} s" for name, took in parts.items())
    yield within(f"first `run` on Italy against {listed}", whole, sum(parts.values()), 1.5)
    yield judged("that `run`", f"{whole:.1f} s", "under a minute", whole < 60)
    yield Figure("unchanged `run`", f"{seconds(*run):.1f} s")
    yield race("--help", ["--help"], "import pandas", 1, tries)
    listing = ["-C", root, "models", "list", "wnv-area"]
    yield race("models list", listing, "import mlflow", 1.5, tries)
