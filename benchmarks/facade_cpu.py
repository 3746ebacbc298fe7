"""From 12-megapixel JPEGs to grades on a CPU, against the paper's way.

The JPEGs are the reference road photos, enlarged, with noise added so that they cost as much to
decode as a phone's. The champion has default settings, and learns from 150 others.
"""

import copy
import time
from collections.abc import Iterator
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
from culicast.facade.model import MODEL
from culicast.facade.networks import tuned_network
from culicast.facade.params import RECIPES
from culicast.facade.photos import pixels, reduce_photo
from culicast.facade.training import scorer_files
from figures import Figure, Trial, faster, judged, reference_data
from timing import Cost, culicast

ROADS = reference_data() / "facades" / "dnit_roads"
PAPER = RECIPES["paper"]


def enlarge(images, folder, seed):
    folder.mkdir()
    noise = np.random.default_rng(seed).normal(0, 3, (3000, 4000, 1)).astype(np.int16)

    def write(image):
        large = np.asarray(Image.open(ROADS / image).resize((4000, 3000), Image.Resampling.BICUBIC))
        path = folder / Path(image).name
        Image.fromarray((large + noise).clip(0, 255).astype(np.uint8)).save(path, quality=92)

    side_by_side(write, images)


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


def prepare(trial: Trial) -> Path:
    def make(folder: Path) -> None:
        labels = pd.read_csv(ROADS / "labels.csv").sample(frac=1, random_state=trial.seed)
        enlarge(labels["image"].head(2 if trial.tiny else 200), folder / "many", trial.seed)

        fitted = labels.groupby("grade").tail(2) if trial.tiny else labels.tail(200)
        network, features = graded_efficientnet(fitted)
        torch.save(network, folder / "efficientnet.pt")
        onnx, head = tuned_network(network, PAPER.side)
        learned = Learned([onnx], [head], np.empty(0), features)
        (folder / "weights").mkdir()
        for name, content in scorer_files(learned, PAPER, limit=np.inf).items():
            (folder / "weights" / name).write_bytes(content)

        root, taught = folder / "workspace", labels.tail(150).rename(columns={"segment": "group"})
        (folder / "images").mkdir()
        for image in taught["image"]:
            (folder / image).write_bytes((ROADS / image).read_bytes())
        taught.to_csv(folder / "grades.csv", index=False)
        culicast("init", root)
        if trial.tiny:
            culicast("-C", root, "set", *(f"facade.{each}" for each in MODEL.demo_settings))
        culicast("-C", root, "add", "facades", folder / "grades.csv")
        culicast("-C", root, "run")
        culicast("-C", root, "models", "promote", "facade", 1, "--force", "--reason", "timing")

    return trial.made("photos", make)


def figures(trial: Trial) -> Iterator[Figure]:
    folder, few = prepare(trial), trial.scratch / "few"
    paths, root = sorted((folder / "many").iterdir()), folder / "workspace"
    sample = paths[: max(1, len(paths) // 10)]
    few.mkdir()
    for path in sample:
        (few / path.name).hardlink_to(path)

    def score(photos: Path) -> Cost:
        (root / ".culicast" / "cache" / "facade-scores.db").unlink(missing_ok=True)
        out = trial.scratch / f"{photos.name}.csv"
        return culicast("-C", root, "facade", "score", photos, "--out", out)

    network = torch.load(folder / "efficientnet.pt", weights_only=False)
    five = [copy.deepcopy(network) for _ in range(5)]
    the_papers_way(paths[:1], five)
    paper = Cost(timed(the_papers_way, sample, five)[1] / len(sample))
    small, large = score(few), score(folder / "many")
    what = f"a photo of {len(paths)} by `facade score`, with start-up, against five EfficientNets"
    yield faster(what, Cost(large.seconds / len(paths)), paper, 5)
    what, figure = f"on {len(sample)} photos, and on {len(paths)}", f"{small}; {large}"
    yield judged(what, figure, "flat memory, to a fifth", large.megabytes < 1.2 * small.megabytes)

    theirs, slow = timed(the_papers_way, paths, [network])
    ours, fast = timed(scorer.load(folder / "weights"), pd.DataFrame({"image": map(str, paths)}))
    what = "a photo by one EfficientNet, against the same weights run the paper's way"
    yield faster(what, Cost(fast / len(paths)), Cost(slow / len(paths)), 2)
    same = (ours["grade"] == theirs).mean()
    yield judged("photos given the same grade", f"{same:.1%}", "98%", same >= 0.98)
    yield Figure("the GPU loop", "needs a GPU: benchmarks/facade_gpu.py", "5x", "skipped")
