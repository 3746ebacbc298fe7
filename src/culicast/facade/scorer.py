"""Grades the photos that an `image` column names: paths, or `data:` addresses that hold them.

This file is stored with each model version and runs without Culicast, so it imports none of it.
"""

import base64
import os
import runpy
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

HEADS, PHOTOS, NETWORK = "heads.npz", "photos.py", "network-{}.onnx"
UNLIKE = "unlike the training photos"
_NUMBERS = ("grade", "p1", "p2", "p3", "p4", "p5", "probability", "novelty", "lon", "lat")
_TEXTS = ("problem", "taken", "source")
# An expected grade shuns both ends of the scale, and the worst facades matter most.
_STRETCH = 1.1
_NEIGHBOURS = 3
_MOST_THREADS = 8  # each holds a decoded photo

Floats = NDArray[np.floating[Any]]
Patches = NDArray[Any]  # (patch, feature): what a network makes of one photo


def open_network(onnx: bytes) -> Callable[[NDArray[np.uint8]], Patches]:
    """One photo on each thread is faster than all threads on one photo."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read as the library loads
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {"pixels": pixels})[0]


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def attend(patches: Patches, weights: Floats) -> Floats:
    """Each head's mean over the patches that it attends to. `weights` is (feature, 2, head)."""
    both = patches.astype(np.float32) @ weights.reshape(len(weights), -1)
    attention, values = np.split(both.T, 2)
    return np.vecdot(softmax(attention), values)


def summarise(patches: Patches) -> Floats:
    return patches.mean(axis=0, dtype=np.float32)


def expected_grade(chances: Floats) -> Floats:
    """Before rounding, from (photo, grade) chances."""
    return 3 + _STRETCH * (chances @ np.arange(-2, 3))


def decide(chances: Floats, vote: bool) -> NDArray[np.int64]:
    """A grade for each photo, from (network, photo, grade) chances."""
    mean = chances.mean(axis=0)
    if not vote:
        return np.rint(expected_grade(mean)).astype(int)
    votes = (chances.argmax(axis=-1)[..., None] == np.arange(5)).sum(axis=0)
    return (votes + mean / 2).argmax(axis=-1) + 1  # their mean chance settles a tie


def distance(summaries: Floats, known: Mapping[str, Any]) -> Floats:
    """From each photo to the training photos that are most like it."""
    scaled = (summaries - known["centre"]) / known["spread"]
    squares = (scaled**2).sum(1)[:, None] - 2 * scaled @ known["photos"].T + known["squares"]
    return np.sqrt(np.sort(squares.clip(0))[:, :_NEIGHBOURS].mean(axis=1))


def load(folder: Path) -> Callable[[pd.DataFrame], pd.DataFrame]:
    photos = runpy.run_path(str(folder / PHOTOS))
    with np.load(folder / HEADS) as stored:
        heads = dict(stored)
    files = (folder / NETWORK.format(number) for number in range(len(heads["weights"])))
    networks = [open_network(file.read_bytes()) for file in files]

    def grade(image: object) -> dict[str, Any]:
        try:
            reduced = photos["reduce_photo"](_source(str(image)))
        except photos["UnreadableError"] as error:
            return {"problem": str(error)}
        pixels = photos["pixels"](reduced.jpeg, int(heads["side"]))
        facts = {"lon": reduced.lon, "lat": reduced.lat, "source": reduced.camera}
        answer = _answer([network(pixels) for network in networks], heads)
        return answer | facts | {"taken": reduced.taken and reduced.taken.isoformat()}

    def score(rows: pd.DataFrame) -> pd.DataFrame:
        threads = min(_MOST_THREADS, len(os.sched_getaffinity(0)))
        with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:  # or NumPy's would spin
            answers = list(pool.map(grade, rows["image"]))
        types = dict.fromkeys(_NUMBERS, "float") | dict.fromkeys(_TEXTS, "str") | {"grade": "Int64"}
        return pd.DataFrame(answers, rows.index, list(types)).astype(types)

    return score


def _source(image: str) -> str | bytes:
    if not image.startswith("data:"):
        return image
    try:
        return base64.b64decode(image.partition(",")[2])
    except ValueError:
        return b""


def _answer(seen: Sequence[Patches], heads: Mapping[str, Any]) -> dict[str, Any]:
    novelty = distance(summarise(seen[0])[None], heads)[0] / heads["limit"]
    if not novelty <= 1:
        return {"problem": UNLIKE, "novelty": novelty}
    values = [attend(*each) for each in zip(seen, heads["weights"], strict=True)]
    chances = softmax(np.einsum("nh,nhg->ng", values, heads["mixes"]) + heads["biases"])
    mean = chances.mean(axis=0)
    return {
        "grade": decide(chances[:, None], bool(heads["vote"]))[0],
        **{f"p{grade}": chance for grade, chance in enumerate(mean, 1)},
        "probability": mean[:2].sum(),  # of a poor facade
        "novelty": novelty,
    }
