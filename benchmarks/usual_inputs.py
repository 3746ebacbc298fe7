"""Generated files for every command, at some multiple of a usual size."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from culicast.containers.generate import survey
from culicast.facade.generate import generate as draw_facades
from culicast.wnv.area.generate import island
from culicast.wnv.demo import DATE
from culicast.wnv.scene import Scene

USUAL = (
    "100 areas on an island 90 km across, 300 detections a season since 2019, imagery at 1 km "
    "since October 2021, 300 photos, 6,000 containers, and other tables of 6,000 rows"
)


def write(folder: Path, times: float, seed: int) -> None:
    random, rows = np.random.default_rng(seed), int(6000 * times)
    areas = island(int(100 * times), random, centre=(18.3, 35.8), size=0.25 * max(times, 1) ** 0.5)
    (folder / "areas.geojson").write_text(areas.to_json(drop_id=True))
    scene = Scene(areas, 2019, DATE, seed)
    scene.write_rasters(folder / "rasters", date(2021, 10, 1), ndvi_per_km=1)
    (folder / "series").mkdir()
    for image in (folder / "rasters").glob("lst_day_2024*"):
        (folder / "series" / image.name).hardlink_to(image)
    draw_facades(folder, int(50 * times), seed)

    containers, grades = survey(rows, seed), random.integers(1, 6, rows)
    sizes = random.integers(1, 200, rows)
    photos = pd.read_csv(folder / "facades" / "photos.csv")
    tables = {
        "detections": scene.detections(int(300 * times), foci=max(4, int(7 * times))),
        "weather": scene.weather(),
        "containers": containers,
        "premises": containers[["premise", "stratum"]].drop_duplicates().assign(residents=3),
        "pools": {
            "area": random.choice(areas["area"], rows),
            "pool_size": sizes,
            "result": np.where(random.random(rows) < 0.998**sizes, "negative", "positive"),
        },
        "graded": {
            "grade": grades,
            "prediction": (grades + random.normal(0, 0.8, rows)).round().clip(1, 5),
            "group": random.integers(rows // 10, size=rows),
        },
        "scores": photos.sample(rows, replace=True, random_state=seed).assign(image=range(rows)),
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
