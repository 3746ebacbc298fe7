"""Made-up facades for the demo: drawings of houses, the worse ones with more stains and cracks."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from PIL import Image, ImageDraw

from culicast.core.areas import LON_LAT
from culicast.core.export import write_csv
from culicast.facade.grades import BEST, WORST
from culicast.facade.paths import MANIFEST

_WIDTH, _HEIGHT = 160, 120
_CORNER = (18.3, 35.8)  # at sea
_BLOCK_DEGREES, _BLOCKS_IN_ROW = 0.001, 6
_HOUSES_IN_BLOCK = 6


def generate(folder: Path, blocks: int = 30, seed: int = 0) -> dict[str, Path]:
    """Also writes `blocks.geojson`, so that `facade score` and `facade map` can be tried."""
    random, photos = np.random.default_rng(seed), folder / "facades"
    photos.mkdir(parents=True, exist_ok=True)
    rows, outlines = [], {}
    for block in range(blocks):
        north, east = divmod(block, _BLOCKS_IN_ROW)
        corner = _CORNER + np.array([east, north]) * _BLOCK_DEGREES * 1.2
        name = f"block {block + 1}"
        outlines[name] = shapely.box(*corner, *corner + _BLOCK_DEGREES)
        upkeep = 2 + 0.45 * east + random.normal(0, 0.4)
        for house in range(_HOUSES_IN_BLOCK):
            condition = upkeep + random.normal(0, 0.8)
            image = f"{block + 1:02}-{house + 1}.jpg"
            draw_house(condition, random).save(photos / image, quality=90)
            lon, lat = (corner + random.uniform(0.1, 0.9, 2) * _BLOCK_DEGREES).round(6)
            grade = int(np.clip(round(condition + random.normal(0, 0.3)), WORST, BEST))
            rows.append({"image": image, "grade": grade, "group": name, "lon": lon, "lat": lat})
    write_csv(photos / MANIFEST, pd.DataFrame(rows).assign(source="generated"))
    areas = gpd.GeoDataFrame({"area": list(outlines)}, geometry=[*outlines.values()], crs=LON_LAT)
    areas.to_file(folder / "blocks.geojson")
    return {"facades": photos / MANIFEST}


def draw_house(condition: float, random: np.random.Generator) -> Image.Image:
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), (150, 190, 225))
    pen = ImageDraw.Draw(picture)
    left, right = random.uniform(2, 25), _WIDTH - random.uniform(2, 25)
    top, ground = random.uniform(18, 40), _HEIGHT - random.uniform(4, 16)
    pen.rectangle((0, ground, _WIDTH, _HEIGHT), (125, 125, 120))
    pen.rectangle((left, top, right, ground), tuple(random.integers(190, 245, 3)))
    pen.polygon([(left - 5, top), (random.uniform(50, 110), 3), (right + 5, top)], (160, 80, 55))
    door, *windows = random.permutation(np.linspace(left + 6, right - 26, 4))
    pen.rectangle((door, ground - 40, door + 18, ground), (110, 75, 50))
    for x in windows[:2]:
        y = random.uniform(top + 6, ground - 30)
        pen.rectangle((x, y, x + 20, y + 18), (70, 95, 120))
    for _ in range(max(0, round(14 * (BEST - condition)))):
        spot = random.uniform((left + 4, top + 4), (right - 4, ground - 4))
        if random.random() < 0.5:
            size = random.uniform(1, 4, 2)
            pen.ellipse((*spot - size, *spot + size), (105, 100, 70))
        else:
            pen.line((spot + random.normal(0, 2.5, (4, 2)).cumsum(0)).ravel().tolist(), "#322")
    return picture
