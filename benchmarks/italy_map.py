"""Maps of all Italy from generated imagery. It needs CULICAST_REFERENCE_DATA for the outlines.

    python benchmarks/italy_map.py FOLDER

That times the commands on 22 months of imagery, in 10 GB of FOLDER. For `everything.py`, `figures`
sets one step against a plain script, on only the months that this step reads.

Each side runs in a process of its own, so the imports here are inside the functions.
"""

import json
import os
import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from figures import Figure, Trial, faster, judged, reference_data
from timing import culicast, measure

THREADS = len(os.sched_getaffinity(0))
AS_OF, NEXT_AS_OF = date(2025, 8, 7), date(2025, 8, 23)


def generate(folder: Path, since: date, seed: int, tiny: bool = False):
    """A workspace with the areas, and beside it their imagery. Returns the scene."""
    from culicast.core.areas import read_areas
    from culicast.wnv.scene import Scene

    areas = read_areas(reference_data() / "italy" / "areas.geojson")
    areas = areas[areas["area"] == "BO"] if tiny else areas
    scene = Scene(areas, 2024, date(2025, 8, 22), seed)
    scene.write_rasters(folder / "rasters", since, ndvi_per_km=4)
    (folder / "areas.geojson").write_text(areas.to_json(drop_id=True))
    (folder / "later").mkdir()
    for path in (folder / "rasters").glob("*_20*.tif"):
        if path.stem[-10:] >= "2025-07-28":
            path.rename(folder / "later" / path.name)
    culicast("init", folder / "workspace")
    culicast("-C", folder / "workspace", "add", "areas", folder / "areas.geojson")
    return scene


def setting(folder: Path, **settings: object):
    """The canvas, cube and lags of one step."""
    from culicast.core.steps import Issue
    from culicast.lifecycle.storage import load_inputs
    from culicast.lifecycle.workspace import Workspace
    from culicast.wnv.cube.reading import Cube
    from culicast.wnv.map.canvas import Canvas
    from culicast.wnv.map.lags import Archive
    from culicast.wnv.map.params import MapParams

    inputs = load_inputs(Workspace.at(folder / "workspace"), ["areas", "rasters"])
    params, cube = MapParams(**settings), Cube(inputs["rasters"])
    lags = Archive(cube, cube.sensors(params.layers)).lags(Issue(AS_OF))
    return Canvas(inputs["areas"], params), cube, lags


def fit(folder: Path, trial: Trial) -> None:
    """500 trees of depth 6 on a generated island's samples, and what the plain script is told."""
    import numpy as np
    import xgboost

    from culicast.wnv.map.lags import feature_names
    from culicast.wnv.map.params import MapParams
    from landscapes import samples

    canvas, _, lags = setting(folder)
    rows = samples(trial)
    features = rows[feature_names(MapParams().layers)]
    inputs = {"low": features.min().tolist(), "high": features.max().tolist()}
    # A fifth of the labels are flipped, or the trees would stop short of their depth.
    truth = rows["truth"] ^ (np.random.default_rng(trial.seed).random(len(rows)) < 0.2)
    matrix = xgboost.DMatrix(features.to_numpy(), truth)
    options = {"objective": "binary:logistic", "max_depth": 6, "eta": 0.05, "subsample": 0.7}
    xgboost.train(options | {"colsample_bytree": 0.5}, matrix, 500).save_model(folder / "trees.ubj")
    (folder / "inputs.json").write_text(json.dumps(inputs))
    told = {
        "images": [str(picture.path) for picture in lags.pictures],
        "crs": canvas.crs,
        "transform": canvas.grid.transform[:6],
        "shape": canvas.grid.shape,
    }
    (folder / "plain.json").write_text(json.dumps(told))


def ours(folder: Path, resolution: str = "250") -> None:
    from culicast.wnv.map.drawing import Plate, draw

    canvas, cube, lags = setting(folder, resolution=resolution)
    draw(Plate.of(canvas, cube, folder), lags, folder / f"ours-{resolution}.tif", {}, THREADS)


def plain(folder: Path) -> None:
    """Warp each image to the map's grid, score the land pixels, and write a GeoTIFF."""
    import geopandas as gpd
    import numpy as np
    import rasterio
    import xgboost
    from rasterio.features import rasterize
    from rasterio.warp import Resampling, reproject

    told = json.loads((folder / "plain.json").read_text())
    crs, transform, shape = told["crs"], rasterio.Affine(*told["transform"]), told["shape"]
    outlines = gpd.read_file(folder / "areas.geojson").to_crs(crs).geometry
    land = rasterize(outlines, shape, transform=transform) > 0
    features, warped = np.empty((len(told["images"]), land.sum()), "f4"), np.empty(shape, "f4")
    for number, path in enumerate(told["images"]):
        with rasterio.open(path) as image:
            reproject(
                rasterio.band(image, 1),
                warped,
                dst_crs=crs,
                dst_transform=transform,
                dst_nodata=np.nan,
                resampling=Resampling.bilinear,
                num_threads=THREADS,
            )
            features[number] = warped[land] * image.scales[0] + image.offsets[0]
    booster = xgboost.Booster({"nthread": THREADS}, model_file=folder / "trees.ubj")
    scores = np.full(shape, np.nan, "f4")
    scores[land] = booster.inplace_predict(np.ascontiguousarray(features.T))
    profile = {"crs": crs, "transform": transform, "dtype": "float32", "compress": "deflate"}
    with rasterio.open(folder / "plain.tif", "w", "GTiff", *shape[::-1], 1, **profile) as image:
        image.write(scores, 1)


def prepare(trial: Trial) -> Path:
    def make(folder: Path) -> None:
        generate(folder, date(2025, 2, 18), trial.seed, trial.tiny)
        culicast("-C", folder / "workspace", "add", "rasters", folder / "rasters")
        fit(folder, trial)

    return trial.made("italy", make)


def figures(trial: Trial) -> Iterator[Figure]:
    import numpy as np
    import rasterio

    folder = prepare(trial)
    theirs, mine, finer = (
        measure(sys.executable, __file__, folder, *side)
        for side in (["plain"], ["ours"], ["ours", "125"])
    )
    with (
        rasterio.open(folder / "plain.tif") as one,
        rasterio.open(folder / "ours-250.tif") as other,
    ):
        gaps = np.abs(one.read(1) - other.read(1))
    what = f"one step of {np.isfinite(gaps).sum():,} pixels against a plain script"
    yield faster(what, mine, theirs, 5)
    yield Figure("the median difference of their maps", f"{np.nanmedian(gaps):.4f}")
    flat = finer.megabytes < 1.2 * mine.megabytes and max(mine.megabytes, finer.megabytes) < 2048
    target = "under 2 GB, and at most a fifth more"
    yield judged("the same cube drawn with 4x the pixels", finer, target, flat)


def main(folder: Path) -> None:
    root = folder / "workspace"
    detections = generate(folder, date(2023, 10, 1), seed=1).detections(per_season=700, foci=60)
    detections[detections["date"] < str(AS_OF)].to_csv(folder / "detections.csv", index=False)
    culicast("-C", root, "add", "detections", folder / "detections.csv")
    print("add rasters:", culicast("-C", root, "add", "rasters", folder / "rasters"))
    sizes = [path.stat().st_size for path in (root / "data" / "rasters.files").iterdir()]
    print(f"   the cube: {len(sizes)} files, {sum(sizes) / 2**20:,.0f} MB")
    print("run wnv-map:", culicast("-C", root, "run", "wnv-map"))
    print("forecast, six steps:", culicast("-C", root, "forecast", "--as-of", AS_OF))
    for path in (folder / "later").iterdir():
        path.rename(folder / "rasters" / path.name)
    print("ingest, ten more images:", culicast("-C", root, "ingest"))
    print("forecast, the next step:", culicast("-C", root, "forecast", "--as-of", NEXT_AS_OF))


if __name__ == "__main__":
    where, *rest = sys.argv[1:]
    globals()[rest[0] if rest else "main"](Path(where).resolve(), *rest[1:])
