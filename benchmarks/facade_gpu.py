"""The fine-tuning loop against a plain one, on generated 12-megapixel JPEGs. The target is 5 times.

The plain loop runs in fp32 and decodes the full photos in every epoch, in a DataLoader with a
process for each core. It is timed for a few epochs and projected to all of them. Culicast's loop
runs them all, and its time includes reducing the photos, decoding them and compiling. Weights are
random, which costs the same and needs no download. `--tiny` proves the script on a CPU.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from culicast.core.settings import Team
from culicast.core.teams import Worker
from culicast.facade.backbones import create_backbone
from culicast.facade.params import RECIPES, Recipe
from culicast.facade.photos import reduce_photo
from culicast.facade.tuning import CLASS_WEIGHTS, fine_tune
from culicast.facade.tuning.imbalance import draw_batches, focal_losses
from culicast.facade.tuning.loop import WEIGHT_DECAY

CORES = len(os.sched_getaffinity(0))
DISTINCT_FILES = 16  # the rest are these again, so the disk slows neither loop
PLAIN_EPOCHS = 3


def write_photos(folder: Path, size: tuple[int, int]) -> list[Path]:
    """Blotches with grain, which at 12 megapixels make files as large as a phone's."""
    paths = [folder / f"{number}.jpg" for number in range(DISTINCT_FILES)]
    rng = np.random.default_rng(0)
    for path in paths:
        blotches = Image.fromarray(rng.integers(0, 240, (60, 80, 3), np.uint8))
        smooth = np.asarray(blotches.resize(size, Image.Resampling.BILINEAR))
        grain = rng.integers(0, 14, (*smooth.shape[:2], 1), np.uint8)
        Image.fromarray(smooth + grain).save(path, quality=90)
    return paths


@dataclass
class FullPhotos:
    paths: list[Path]
    labels: np.ndarray
    prepare: Callable

    def __getitem__(self, row: int) -> tuple[torch.Tensor, int]:
        with Image.open(self.paths[row]) as image:
            return self.prepare(image.convert("RGB")), self.labels[row]


def plain_epochs(paths: list[Path], labels: np.ndarray, recipe: Recipe, device: str) -> list[float]:
    network = create_backbone(recipe, 5).to(device).train()
    adam = torch.optim.Adam(network.parameters(), recipe.learning_rate, weight_decay=WEIGHT_DECAY)
    weights = torch.tensor(CLASS_WEIGHTS, device=device)
    prepare = v2.Compose(
        [
            v2.Resize((recipe.side, recipe.side)),
            v2.RandomHorizontalFlip(),
            v2.RandomVerticalFlip(),
            v2.RandomChoice([v2.RandomRotation((turn, turn)) for turn in (-90, 0, 90)]),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.GaussianBlur(5, (0.1, 5)),
            v2.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"]),
        ]
    )
    rng = np.random.default_rng(0)
    epochs = [draw_batches(labels, recipe.batch, rng).tolist() for _ in range(PLAIN_EPOCHS)]
    loader = DataLoader(  # one for all epochs, so that it never waits to fill again
        FullPhotos(paths, labels, prepare),
        batch_sampler=[batch for epoch in epochs for batch in epoch],
        num_workers=CORES,
        pin_memory=device == "cuda",
    )
    ends = [time.perf_counter()]
    for step, (images, truth) in enumerate(loader, 1):
        logits = network(images.to(device, non_blocking=True))
        loss = focal_losses(logits, truth.to(device, non_blocking=True), weights).mean()
        loss.backward()
        adam.step()
        adam.zero_grad()
        if step % len(epochs[0]) == 0:
            loss.item()  # waits for the device
            ends.append(time.perf_counter())
    return np.diff(ends).tolist()


@dataclass(frozen=True)
class Timekeeper(Worker):
    ends: list[float] = field(default_factory=list)

    def checkpoint(self, write: Callable) -> None:
        self.ends.append(time.perf_counter())


def own_epochs(paths: list[Path], labels: np.ndarray, recipe: Recipe, device: str) -> list[float]:
    worker = Timekeeper(gpus=float(device == "cuda"), ends=[time.perf_counter()])
    with ThreadPoolExecutor(CORES) as pool:
        photos = [reduced.jpeg for reduced in pool.map(reduce_photo, paths)]

    def timed(loop: Callable, jobs: list[tuple], team: Team) -> list:
        return [loop(worker, *job) for job in jobs]

    fine_tune(photos, labels + 1, [np.arange(len(photos))], recipe, Team(), timed)
    return np.diff(worker.ends).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=2000, help="how many to train on")
    parser.add_argument("--tiny", action="store_true", help="a toy network and photos, on the CPU")
    options = parser.parse_args()
    recipe, size, count = replace(RECIPES["paper"], pretrained=False), (4000, 3000), options.photos
    if options.tiny:
        recipe, size, count = replace(recipe, backbone="test_resnet", side=32), (400, 300), 48
        torch.set_num_threads(1)
    elif not torch.cuda.is_available():
        parser.error("torch can use no GPU here; --tiny runs on the CPU")
    device = "cpu" if options.tiny else "cuda"
    labels = np.random.default_rng(0).choice(5, count, p=[0.04, 0.17, 0.32, 0.33, 0.14])

    with tempfile.TemporaryDirectory() as folder:
        files = write_photos(Path(folder), size)
        paths = [files[row % len(files)] for row in range(count)]
        print(
            f"{'CPU' if options.tiny else torch.cuda.get_device_name()}, {CORES} cores; "
            f"{count:,} photos of {files[0].stat().st_size / 1e6:.2f} MB; {recipe.backbone}"
        )
        # The plain loop goes first: the other changes cuDNN's settings for the whole process.
        plain, own = (run(paths, labels, recipe, device) for run in (plain_epochs, own_epochs))
    # The plain loop's last epoch has no next one to decode for, and would flatter it.
    plain_total = plain[0] + plain[1] * (recipe.epochs - 1)
    later = float(np.median(own[1:]))
    print(
        f"| loop | first epoch, s | later epoch, s | {recipe.epochs} epochs, s |\n|---|---|---|---|"
    )
    print(f"| plain | {plain[0]:.2f} | {plain[1]:.2f} | {plain_total:.1f} (projected) |")
    print(f"| Culicast | {own[0]:.2f} | {later:.2f} | {sum(own):.1f} |")
    print(f"| times as fast | | {plain[1] / later:.1f} | {plain_total / sum(own):.1f} |")


if __name__ == "__main__":
    main()
