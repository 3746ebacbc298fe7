"""Accuracy and speed of gap filling. Accuracy needs CULICAST_REFERENCE_DATA."""

import os
import time
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from scipy.ndimage import zoom

from culicast.wnv.gapfill import fill_gaps
from figures import Figure, Trial, judged

# Mean absolute errors in kelvin by gap size, of the best method in Sarafanov et al. (2020),
# Remote Sensing 12, 3865. It also draws on later days and on biomes.
PUBLISHED = {
    "Madrid": (0.53, 0.89, 0.76, 0.79, 0.69, 0.84, 1.04, 0.97),
    "StPetersburg": (0.42, 0.42, 0.35, 0.39, 0.43, 0.48, 0.47, 0.87),
}
ITALY = (1300, 1000)
IMAGES = 46  # a year at 8 days
TARGET = 260_000


def load(path: Path) -> np.ndarray:
    image = np.load(path)
    return np.where(image == -100, np.nan, image)


def day_of(path: Path) -> date:
    return date.fromisoformat(path.name[:8])


def accuracy(site: Path) -> None:
    (actual,) = site.glob("actual_matrix/*.npy")
    earlier = sorted(p for p in site.glob("training_sample/*.npy") if day_of(p) < day_of(actual))
    history, dates = [load(path) for path in earlier], [day_of(p) for p in [*earlier, actual]]
    inputs = sorted(map(load, site.glob("inputs/*.npy")), key=lambda image: np.isnan(image).sum())
    errors = [
        np.abs(fill_gaps([*history, image], dates)[-1] - load(actual))[np.isnan(image)].mean()
        for image in inputs
    ]
    print(f"{site.name}, mean absolute error in K, from {len(earlier)} earlier days")
    print("  gaps     ", *(f"{np.isnan(image).mean():5.0%}" for image in inputs), "  mean")
    print("  Culicast ", *(f"{error:5.2f}" for error in errors), f" {np.mean(errors):.3f}")
    if published := PUBLISHED.get(site.name):
        print(
            "  published", *(f"{error:5.2f}" for error in published), f" {np.mean(published):.3f}"
        )
        print(f"  {1 - np.mean(errors) / np.mean(published):.1%} lower")


def field(random: np.random.Generator, roughness: float) -> np.ndarray:
    """Noise at every scale from 2 to 256 pixels, with a spread of 1."""
    noise = np.zeros((6, 4), np.float32)
    for octave in range(8):
        noise += random.standard_normal(noise.shape, np.float32) * roughness**octave
        noise = zoom(noise, 2, order=1)
    return noise[: ITALY[0], : ITALY[1]] / noise.std()


def speed(seed: int, images: int, shares: Sequence[float]) -> Iterator[tuple[str, float]]:
    """Filled pixels per CPU second, for each share of cloud on land alone and amid sea."""
    random = np.random.default_rng(seed)
    terrain, coast = field(random, 0.8), field(random, 0.5)
    land = coast > np.quantile(coast, 0.75)
    clear = np.array([290 + 4 * terrain + 2 * field(random, 0.6) for _ in range(images)])
    clouds = [field(random, 0.7) for _ in range(images)]
    dates = [date(2020, 1, 1) + timedelta(8 * step) for step in range(images)]
    fill_gaps(np.where(land, clear[:2], np.nan), dates[:2])  # compiles

    def rate(stack: np.ndarray, where: np.ndarray | None = None) -> float:
        start = time.process_time()
        filled = fill_gaps(stack, dates, where)
        seconds = time.process_time() - start
        return (np.isnan(stack).sum() - np.isnan(filled).sum()) / seconds

    for name, surface in (("no sea", np.ones_like(land)), ("75% sea, left out", land)):
        for share in shares:
            stack = clear.copy()
            for image, cloud in zip(stack, clouds, strict=True):
                image[~surface | (cloud > np.quantile(cloud[surface], 1 - share))] = np.nan
            yield f"{name}, {share:.0%} cloud", rate(stack, None if surface.all() else surface)
    clear[random.random(clear.shape, np.float32) < 0.05] = np.nan
    yield "no sea, 5% as scattered pixels", rate(clear)


def figures(trial: Trial) -> Iterator[Figure]:
    """The least cloud, which is the slowest per pixel."""
    images = 2 if trial.tiny else IMAGES
    for name, rate in speed(trial.seed, images, [0.05]):
        what = f"`fill_gaps`, {images} images of {ITALY[0]}x{ITALY[1]}; {name}"
        yield judged(what, f"{rate:,.0f} pixels per CPU second", f"{TARGET:,}", rate >= TARGET)


if __name__ == "__main__":
    if folder := os.environ.get("CULICAST_REFERENCE_DATA"):
        for site in sorted(Path(folder, "wnv", "lst_gapfill_benchmark").glob("*/inputs")):
            accuracy(site.parent)
    else:
        print("Accuracy is skipped: CULICAST_REFERENCE_DATA is not set")
    print(f"Filled pixels per CPU second, {IMAGES} generated images of {ITALY[0]} x {ITALY[1]}")
    for name, rate in speed(0, IMAGES, (0.05, 0.15, 0.4)):
        print(f"  {name:32} {rate:10,.0f}")
