"""From 12-megapixel JPEGs to grades on a CPU, against the paper's way.

    python benchmarks/facade_cpu.py WORKSPACE

WORKSPACE has a `facade` champion. The JPEGs are the reference road photos, enlarged, with noise
added so that they cost as much to decode as a phone's.
"""

import argparse
import copy
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression

from culicast.core.threads import side_by_side
from culicast.facade import scorer
from culicast.facade.backbones import create_backbone, normalisation
from culicast.facade.learners import Learned
from culicast.facade.networks import tuned_network
from culicast.facade.params import RECIPES
from culicast.facade.photos import pixels, reduce_photo
from culicast.facade.training import scorer_files
from timing import culicast

ROADS = Path(os.environ["CULICAST_REFERENCE_DATA"], "facades", "dnit_roads")
PAPER = RECIPES["paper"]


def enlarge(images, folder):
    noise = np.random.default_rng(0).normal(0, 3, (3000, 4000, 1)).astype(np.int16)

    def write(image):
        large = np.asarray(Image.open(ROADS / image).resize((4000, 3000), Image.Resampling.BICUBIC))
        path = folder / Path(image).name
        Image.fromarray((large + noise).clip(0, 255).astype(np.uint8)).save(path, quality=92)
        return path

    return side_by_side(write, images)


def graded_efficientnet(labels):
    """The pretrained network, with a last layer fitted to other road photos so that it grades."""
    network = create_backbone(PAPER, 5).eval()
    run = scorer.open_network(tuned_network(network, PAPER.side)[0])
    features = np.concatenate(
        side_by_side(
            lambda i: run(pixels(reduce_photo(ROADS / i).jpeg, PAPER.side)), labels["image"]
        )
    )
    last = LogisticRegression(max_iter=1000).fit(features, labels["grade"])
    fitted = {"weight": torch.tensor(last.coef_), "bias": torch.tensor(last.intercept_)}
    network.get_classifier().load_state_dict(fitted)
    return network, features


@torch.inference_mode()
def the_papers_way(paths, networks):
    """A full decode, and eager fp32 networks on all threads."""
    mean, spread = normalisation(networks[0])
    grades = []
    for path in paths:
        photo = Image.open(path).convert("RGB").resize((PAPER.side,) * 2, Image.Resampling.BICUBIC)
        batch = (torch.tensor(np.array(photo)).permute(2, 0, 1)[None].contiguous() - mean) / spread
        grades.append(int(torch.cat([each(batch) for each in networks]).argmax(1).mode()[0]) + 1)
    return np.array(grades)


def timed(work, *arguments):
    began = time.perf_counter()
    return work(*arguments), time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--photos", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    labels = pd.read_csv(ROADS / "labels.csv").sample(frac=1, random_state=options.seed)
    network, features = graded_efficientnet(labels.tail(200))

    with tempfile.TemporaryDirectory() as scratch:
        many, few, weights = (Path(scratch, name) for name in ("many", "few", "weights"))
        for folder in (many, few, weights):
            folder.mkdir()
        paths = enlarge(labels["image"].head(options.photos), many)
        for path in paths[: len(paths) // 10]:
            (few / path.name).hardlink_to(path)
        print(f"{len(paths)} JPEGs of {np.mean([p.stat().st_size for p in paths]) / 1e6:.1f} MB")

        five = [copy.deepcopy(network) for _ in range(5)]
        the_papers_way(paths[:1], five)
        paper = timed(the_papers_way, paths[:40], five)[1] / len(paths[:40])
        print(f"the paper's way, five networks, without start-up: {paper * 1000:.0f} ms a photo")
        costs = {}
        for folder, count in ((few, len(paths) // 10), (many, len(paths))):
            command = ("facade", "score", folder, "--out", folder.with_suffix(".csv"))
            costs[count] = culicast("-C", options.workspace, *command)
            print(f"facade score on {count}: {costs[count]}")
        small, large = costs
        whole = costs[large].seconds / large
        further = (costs[large].seconds - costs[small].seconds) / (large - small)
        print(f"  with start-up: {whole * 1000:.0f} ms a photo, {paper / whole:.1f}x")
        print(f"  each further photo: {further * 1000:.0f} ms, {paper / further:.1f}x")

        onnx, head = tuned_network(network, PAPER.side)
        learned = Learned([onnx], [head], np.empty(0), features)
        for name, content in scorer_files(learned, PAPER, limit=np.inf).items():
            (weights / name).write_bytes(content)
        theirs, slow = timed(the_papers_way, paths, [network])
        ours, fast = timed(scorer.load(weights), pd.DataFrame({"image": map(str, paths)}))
        print(
            f"one EfficientNet: {fast / len(paths) * 1000:.0f} ms a photo against "
            f"{slow / len(paths) * 1000:.0f}, {slow / fast:.1f}x; the same grade on "
            f"{(ours['grade'] == theirs).mean():.1%}; grades given: {np.bincount(theirs)[1:]}"
        )


if __name__ == "__main__":
    main()
