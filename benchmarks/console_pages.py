"""How long the console's pages take with 500 versions in a real registry.

    python benchmarks/console_pages.py [WORKSPACE]

It works on a copy of a workspace whose `wnv-area` has a champion and a forecast, or on generated
data. The added versions share the champion's files, and each has its own tags and history entry.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import httpx

from culicast.lifecycle import catalog
from culicast.lifecycle.gate import promotion
from culicast.lifecycle.inputs.findings import last_checks
from culicast.lifecycle.registry import audit
from culicast.lifecycle.registry.versions import CHAMPION, Registry
from culicast.lifecycle.workspace import Workspace
from timing import culicast

MODEL = "wnv-area"
_REPEATS = 10


@contextmanager
def console(root: Path, *options: str) -> Iterator[str]:
    """The link that a running `culicast console` has printed."""
    program = Path(sys.executable).with_name("culicast")
    command = [program, "-C", root, "--json", "console", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield json.loads("".join(process.stdout.readline() for _ in range(3)))["url"]
        finally:
            process.terminate()


def generated_workspace(root: Path) -> None:
    model = catalog.model(MODEL)
    culicast("init", root)
    (root / "generated").mkdir()
    files = model.generate(root / "generated")
    for name in ("areas", "detections", "weather"):
        culicast("-C", root, "add", name, files[name])
    culicast("-C", root, "run", MODEL)
    culicast("-C", root, "forecast", "--as-of", model.forecasting().demo_date)


def add_versions(registry: Registry, total: int) -> None:
    champion, client = registry.holder(MODEL, CHAMPION), registry.client
    source = client.get_model_version_download_uri(MODEL, str(champion.number))
    gains = dict.fromkeys(("baseline", "champion"), champion.verdict["gains"]["baseline"])
    verdict = champion.verdict | {"champion": champion.number, "gains": gains}
    tags, events = champion.tags | {"verdict": json.dumps(verdict)}, audit.history(registry, MODEL)
    first = registry.newest(MODEL, 1)[0].number + 1
    for entry, number in enumerate(range(first, total + 1), len(events) + 1):
        client.create_model_version(MODEL, source, champion.run_id, tags)
        if number < total:  # written directly, since each real entry reads all those before it
            event = replace(events[-1], action="challenge", version=number, previous=None)
            client.set_registered_model_tag(
                MODEL, f"history.{entry:06d}", json.dumps(asdict(event))
            )
    promotion.place(registry, MODEL, total, automatic=False)


def measure(source: Path | None = None, versions: int = 500) -> dict[str, dict[str, float]]:
    """Milliseconds by page: its very `first` view, and the `median` and `worst` after a change."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "workspace")
        if source is None:
            generated_workspace(root)
        else:
            shutil.copytree(source, root)
        registry = Registry(Workspace.at(root))
        add_versions(registry, versions)
        pages = {
            "overview": "/",
            "models": "/models",
            "model": f"/models/{MODEL}",
            "oldest versions": f"/models/{MODEL}?before=21&history={versions // 20}",
            "version": f"/models/{MODEL}/versions/{versions}",
            "promotion form": f"/models/{MODEL}/promote?version={versions}",
            "report": f"/files/reports/{MODEL}/{versions}",
            "forecasts": "/forecasts",
            "data": "/data",
            "Data Docs": f"/data/docs/{last_checks(registry.workspace)['weather']['page']}",
            "comparison": f"/models/{MODEL}/compare?version={versions}&other=1",
        }
        times: dict[str, list[float]] = {name: [] for name in pages}
        with console(root) as link, httpx.Client(trust_env=False, timeout=120) as client:
            client.get(link)
            for turn in range(_REPEATS + 1):
                for name, path in pages.items():
                    began = time.perf_counter()
                    client.get(httpx.URL(link).join(path)).raise_for_status()
                    times[name].append(1000 * (time.perf_counter() - began))
                promotion.set_frozen(registry, MODEL, turn % 2 == 0)
    return {
        name: {"first": first, "median": statistics.median(later), "worst": max(later)}
        for name, (first, *later) in times.items()
    }


def main() -> None:
    print(f"{'ms':16}{'first':>8}{'median':>8}{'worst':>8}")
    for name, figures in measure(Path(sys.argv[1]) if sys.argv[1:] else None).items():
        print(f"{name:16}" + "".join(f"{figure:8.0f}" for figure in figures.values()))


if __name__ == "__main__":
    main()
