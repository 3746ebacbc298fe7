import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd

from culicast.core.areas import read_areas
from culicast.core.model import Workshop
from culicast.core.tables import read_table
from culicast.lifecycle import catalog, pipeline, retraining, revisions, stages
from culicast.lifecycle.inputs import collecting
from culicast.lifecycle.inputs.origins import Origin, record_origin
from culicast.lifecycle.params import read_params
from culicast.lifecycle.storage import load_inputs, save_input
from culicast.wnv.area.params import AreaParams
from culicast.wnv.inputs import DETECTIONS, WEATHER
from culicast.wnv.map.params import MapParams

MODEL = "wnv-area"
PROGRAMS = Path(sys.executable).parent
QUICK = AreaParams(depths=(2,), rounds=(30, 60))
QUICK_SETTINGS = ["wnv-area.depths=2", "wnv-area.rounds=40"]
QUICK_MAP = MapParams(trials=1, folds=2)
QUICK_MAP_SETTINGS = ["wnv-map.trials=1", "wnv-map.folds=2"]


def read_inputs(files):
    return {
        "areas": read_areas(files["areas"]),
        "detections": read_table(files["detections"], DETECTIONS),
        "weather": read_table(files["weather"], WEATHER),
    }


def add_rasters(workspace, source, areas, since=None):
    return add_files(workspace, "rasters", source, areas, since)


def add_files(workspace, name, source, areas=None, since=None):
    """The stored list and the warnings, as `add` makes them but without the start-up of DVC."""
    schema = catalog.inputs()[name]
    origin = collecting.whole_origin(workspace, schema, Origin(location=str(source), since=since))
    listed, warnings = collecting.collect(workspace, schema, origin, origin.location, areas)
    save_input(workspace, name, listed)
    record_origin(workspace, name, origin)
    return load_inputs(workspace, [name])[name], " ".join(warnings)


def with_noise_labels(detections, areas, seed=0):
    """The same dates, in areas drawn at random: the season's shape is there, but no map."""
    drawn = np.random.default_rng(seed).choice(areas["area"], len(detections))
    return detections.assign(area=pd.array(drawn, dtype="str"))


def culicast(*arguments, status=0, prefix=(), **options):
    done = subprocess.run(
        [*prefix, PROGRAMS / "culicast", *map(str, arguments)],
        capture_output=True,
        text=True,
        check=False,
        timeout=400,
        **options,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def answer(root, *arguments, **options):
    return json.loads(culicast("-C", root, *arguments, "--json", **options).stdout)


def register_version(workspace, inputs, through=None, name=MODEL):
    """A version from the real stage code and registry, without the start-up of DVC and Ray."""
    model = catalog.model(name)
    for each in inputs.keys() - {"rasters", "facades"}:
        save_input(workspace, each, inputs[each])
    pipeline.write_plan(workspace, {name: through})
    params = read_params(workspace).of(name)
    tables = model.for_training(model.prepare(inputs, params, through), params)
    trained = model.train(tables, params, Workshop(workspace.training_cache(name)))
    stages.save_trained(workspace, model, tables, params, trained)
    stages.evaluate(workspace, model)
    return retraining.register(workspace, name, revisions.tag(workspace, name))


def train_version(workspace, inputs, through=None, name=MODEL):
    return retraining.settle(workspace, name, register_version(workspace, inputs, through, name))


@contextmanager
def web_server(respond):
    """Serve `respond(path, headers) -> (status, body)` on loopback, and yield its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = respond(self.path, self.headers)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
