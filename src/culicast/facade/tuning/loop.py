"""The loop that each worker runs: a plain function, which knows nothing of Ray."""

import copy
import logging
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from culicast.core.errors import InputError
from culicast.core.teams import Worker
from culicast.facade.backbones import normalisation
from culicast.facade.params import Recipe
from culicast.facade.photos import pixels
from culicast.facade.tuning.augmentation import augment, draw_changes
from culicast.facade.tuning.devices import choose_device, fast_forward, resident, send
from culicast.facade.tuning.imbalance import CLASS_WEIGHTS, draw_batches, focal_losses

WEIGHT_DECAY = 5e-5
_EPOCHS_PER_HALVING = 10
log = logging.getLogger(__name__)


def train(
    worker: Worker, start: Any, jpegs: Sequence[bytes], labels: NDArray[np.int64], recipe: Recipe
) -> tuple[dict[str, NDArray[Any]], list[float]]:
    """Train a copy of the network `start`. Gives its last weights, and each epoch's mean loss."""
    device = choose_device(worker.gpus)
    network = copy.deepcopy(start).to(device, memory_format=torch.channels_last).train()
    adam = torch.optim.Adam(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    losses: list[float] = []

    def write(path: Path) -> None:
        torch.save((network.state_dict(), adam.state_dict(), losses), path)

    def read(path: Path) -> None:
        saved_network, saved_adam, losses[:] = torch.load(path, device, weights_only=True)
        network.load_state_dict(saved_network)
        adam.load_state_dict(saved_adam)

    worker.resume(read)
    photos = resident(_decode(jpegs, recipe.side), device)
    mean, spread = (part.to(device) for part in normalisation(network))
    weights = torch.tensor(CLASS_WEIGHTS, device=device)
    steps_left = (recipe.epochs - len(losses)) * len(labels) // recipe.batch
    forward = fast_forward(network, device, steps_left)
    own = np.s_[:, worker.rank :: worker.workers]

    for epoch in range(len(losses), recipe.epochs):
        # An epoch's draws depend on nothing before it, so a checkpoint needs no generator's state.
        rng = np.random.default_rng([recipe.seed, epoch])
        batches = draw_batches(labels, recipe.batch, rng)
        steps = zip(
            torch.tensor(batches[own], device=photos.device),
            torch.tensor(labels[batches[own]], device=device),
            torch.tensor(draw_changes(batches.shape, rng)[own], device=device),
            strict=True,
        )
        torch.manual_seed(rng.integers(2**31) + worker.rank)  # for dropout
        adam.param_groups[0]["lr"] = recipe.learning_rate / 2 ** (epoch // _EPOCHS_PER_HALVING)
        total = torch.zeros((), device=device)
        for rows, truth, changes in steps:
            images = (augment(send(photos[rows], device), changes) - mean) / spread
            loss = focal_losses(forward(images), truth, weights).sum() / recipe.batch
            loss.backward()  # type: ignore[no-untyped-call]
            _add_up([part.grad for part in network.parameters() if part.grad is not None], worker)
            adam.step()
            adam.zero_grad()
            total += loss.detach()
        _add_up([total], worker)
        losses.append(total.item() / len(batches))
        if not math.isfinite(losses[-1]):
            raise InputError(
                f"params.yaml: training diverged in epoch {epoch + 1}. Lower facade.learning_rate"
            )
        if worker.rank == 0:
            log.info("Epoch %d of %d: loss %.4f", epoch + 1, recipe.epochs, losses[-1])
        worker.checkpoint(write)
    return {name: value.cpu().numpy() for name, value in network.state_dict().items()}, losses


def _decode(jpegs: Sequence[bytes], side: int) -> Tensor:
    photos = np.empty((len(jpegs), side, side, 3), np.uint8)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for row, photo in enumerate(pool.map(lambda jpeg: pixels(jpeg, side), jpegs)):
            photos[row] = photo
    return torch.from_numpy(photos)


def _add_up(tensors: list[Tensor], worker: Worker) -> None:
    """Replace each with its sum over the team.

    DistributedDataParallel regroups its sums after its first step, so with it a resumed run of
    three workers would round differently from an unbroken one.
    """
    if worker.workers > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        torch.distributed.all_reduce(flat)
        sums = flat.split([tensor.numel() for tensor in tensors])  # type: ignore[no-untyped-call]
        torch._foreach_copy_(tensors, list(map(Tensor.view_as, sums, tensors)))
