"""`predict_map` against XGBoost's `inplace_predict`, on generated fields and models.

XGBoost is given its best input, a C-contiguous (pixel, feature) array made beforehand.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import xgboost
from scipy.ndimage import gaussian_filter, zoom

from culicast.core.rasters import Image
from culicast.wnv.kernel import predict_map
from figures import Figure, Trial, faster, judged
from timing import Cost

SIDE = 500
TRAINING_ROWS = 20_000


class Case(NamedTuple):
    trees: int
    depth: int
    features: int
    blur: int  # the standard deviation of a Gaussian filter, in pixels; 0 leaves white noise
    missing: float = 0.0  # share of values, scattered
    upsampled: bool = False  # made at a quarter of the resolution, but for 10 white features

    def __str__(self) -> str:
        field = f"blur {self.blur}" if self.blur else "white noise"
        field = f"upsampled, 10 white, {field}" if self.upsampled else field
        return f"{field}, {self.missing:.0%} NaN" if self.missing else field


CASES = [
    Case(500, 6, 70, 20, upsampled=True),
    Case(500, 6, 70, 20, 0.03, upsampled=True),
    Case(500, 6, 70, 60),
    Case(500, 6, 70, 15),
    Case(500, 6, 70, 15, 0.03),
    Case(500, 6, 70, 4),
    Case(500, 6, 70, 2),
    Case(500, 6, 70, 0),
    Case(100, 3, 10, 15),
    Case(100, 3, 70, 60),
    Case(100, 3, 70, 4),
    Case(100, 6, 70, 4),
    Case(1000, 4, 30, 15),
    Case(300, 8, 30, 15),
    Case(300, 8, 30, 4),
    Case(200, 10, 30, 60),
    Case(200, 10, 30, 15, 0.03),
    Case(200, 10, 30, 4),
    Case(200, 10, 30, 0),
    Case(1000, 10, 70, 15),
]
# For `everything.py`: the case most like a real map, white noise, and the slowest smooth cases.
JUDGED = [
    CASES[0],
    Case(500, 6, 70, 0),
    Case(100, 3, 70, 60),
    Case(100, 6, 70, 4),
    Case(200, 10, 30, 4),
]


def fields(case: Case, seed: int, side: int = SIDE) -> Image:
    random = np.random.default_rng(seed)
    stack = random.standard_normal((case.features, side, side), np.float32)
    for field in stack[10 if case.upsampled else 0 :]:
        if case.upsampled:
            field[:] = zoom(
                gaussian_filter(field[::4, ::4], case.blur / 4, mode="wrap"), 4, order=1
            )
        else:
            field[:] = gaussian_filter(field, case.blur, mode="wrap")
        field[:] = (field - field.mean()) / field.std()
    stack[random.random(stack.shape, np.float32) < case.missing] = np.nan
    return stack


def train(case: Case, pixels: Image, seed: int) -> xgboost.Booster:
    """On labels that depend on every feature, and are noisy enough to fill the trees."""
    random = np.random.default_rng(seed + 1)
    rows = pixels[random.choice(len(pixels), TRAINING_ROWS, replace=False)]
    known = np.nan_to_num(rows)
    weights = random.standard_normal(case.features) / np.sqrt(case.features)
    margin = 2 * np.sin(1.5 * known) @ weights + known[:, 0] * known[:, -1] / 2
    labels = margin + random.logistic(size=len(rows)) > 0
    settings = {"objective": "binary:logistic", "max_depth": case.depth, "eta": 0.05}
    return xgboost.train(settings | {"nthread": 1}, xgboost.DMatrix(rows, labels), case.trees)


def timed(predict: Callable[..., Image], *arguments: object) -> tuple[float, Image]:
    began = time.perf_counter()
    found = predict(*arguments)
    return time.perf_counter() - began, found


class Race(NamedTuple):
    ours: float
    theirs: float
    first_call: float  # on one thread, this also converts the model
    difference: float


def compare(case: Case, seed: int, repeats: int) -> Iterator[Race]:
    """Each side's best time, taking turns, on one thread and then on two."""
    stack = fields(case, seed)
    pixels = np.ascontiguousarray(stack.reshape(case.features, -1).T)
    booster = train(case, pixels, seed)
    for threads in (1, 2):
        booster.set_param({"nthread": threads})
        ours, theirs = [], []
        for _ in range(repeats):
            seconds, expected = timed(booster.inplace_predict, pixels)
            theirs.append(seconds)
            seconds, found = timed(predict_map, booster, stack)
            ours.append(seconds)
        yield Race(min(ours), min(theirs), ours[0], np.abs(found.ravel() - expected).max())


def figures(trial: Trial) -> Iterator[Figure]:
    differences = []
    for case in [Case(10, 3, 5, 15)] if trial.tiny else JUDGED:
        for threads, race in enumerate(compare(case, trial.seed, 3), 1):
            what = f"{case.trees} trees of depth {case.depth}, {case}, threads: {threads}"
            what = f"`predict_map` against `inplace_predict`; {what}"
            yield faster(what, Cost(race.ours), Cost(race.theirs), 8 if case.blur else 1)
            differences.append(race.difference)
    largest = np.max(differences)
    yield judged("their largest difference", f"{largest:.0e}", "1e-05", largest <= 1e-5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    one = xgboost.train({}, xgboost.DMatrix([[0.0]], [0.0]), 1)
    print(f"Compiling or loading the kernel: {timed(predict_map, one, [[[0.0]]])[0]:.1f} s\n")
    columns = ["Trees", "Depth", "Features", "Fields", "XGBoost, ms", "Kernel, ms", "First call"]
    columns += ["1 thread", "2 threads", "Largest difference"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for case in CASES:
        alone, paired = compare(case, 0, repeats)
        cells = [case.trees, case.depth, case.features, case]
        cells += [f"{seconds * 1e3:,.0f}" for seconds in (alone.theirs, alone.ours)]
        ratios = alone.theirs / alone.first_call, alone.theirs / alone.ours
        cells += [f"{ratio:.1f}x" for ratio in (*ratios, paired.theirs / paired.ours)]
        cells.append(f"{np.maximum(alone.difference, paired.difference):.0e}")
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
