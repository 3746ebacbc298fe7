"""Generated islands with their cubes, outside any workspace."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from culicast.core.schema import FOLDERS, Order
from culicast.wnv.area.generate import island
from culicast.wnv.cube.collect import collect
from culicast.wnv.map.model import MODEL
from culicast.wnv.map.params import MapParams
from culicast.wnv.scene import Scene
from figures import Trial


def landscape(folder: Path, size: float, first_year: int, seed: int):
    areas = island(20, np.random.default_rng(seed), centre=(18.3, 35.8), size=size)
    scene = Scene(areas, first_year, date(2025, 12, 31), seed)
    scene.write_rasters(folder / "rasters", date(first_year - 1, 7, 1), ndvi_per_km=1)
    order = Order(folder / "rasters", (), None, areas, None, False, folder, folder / "cube")
    images, _ = collect(order)
    images.attrs[FOLDERS] = [str(order.staging)]
    return scene, {"areas": areas, "rasters": images}


def training_tables(inputs, detections, params):
    tables = MODEL.prepare(inputs | {"detections": detections}, params, None)
    return MODEL.for_training(tables, params)


def samples(trial: Trial) -> pd.DataFrame:
    """Six seasons of labelled rows; about as many as the paper trained on."""

    def make(folder: Path) -> None:
        size, foci = (0.3, 7) if trial.tiny else (0.7, 25)
        scene, inputs = landscape(folder, size, 2020, trial.seed)
        rows = training_tables(inputs, scene.detections(foci=foci), MapParams())["samples"]
        rows.to_pickle(folder / "samples.pickle")

    return pd.read_pickle(trial.made("samples", make) / "samples.pickle")
