"""All that differs between a CPU and a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor

from culicast.core.errors import InputError
from culicast.core.settings import Gpus

_STEPS_THAT_REPAY_COMPILING = 5000  # a guess: minutes to compile, tens of milliseconds saved a step
_SHARE_FOR_PHOTOS = 0.25  # of the GPU's free memory; the activations need the rest


def choose_device(gpus: Gpus) -> torch.device:
    if gpus and torch.cuda.is_available():
        torch.backends.cudnn.benchmark = True  # every batch has the same shape
        return torch.device("cuda", torch.cuda.current_device())
    if gpus not in (0, "auto"):
        raise InputError(
            "params.yaml: facade.team.gpus: torch can use no GPU here. Check the driver, or set "
            "facade.team.gpus=0"
        )
    return torch.device("cpu")


def resident(photos: Tensor, device: torch.device) -> Tensor:
    """On the device, if they fit."""
    fits = device.type == "cuda" and photos.nbytes < (
        _SHARE_FOR_PHOTOS * torch.cuda.mem_get_info(device)[0]
    )
    return photos.to(device) if fits else photos


def send(batch: Tensor, device: torch.device) -> Tensor:
    """Without waiting for the work that the device has queued."""
    return batch if batch.device == device else batch.pin_memory().to(device, non_blocking=True)


def fast_forward(
    network: torch.nn.Module, device: torch.device, steps: int
) -> Callable[[Tensor], Tensor]:
    on_gpu = device.type == "cuda"
    # Small batches leave a GPU waiting for Python to launch kernels, so replay CUDA graphs.
    compiles = on_gpu and steps >= _STEPS_THAT_REPAY_COMPILING
    forward = torch.compile(network, mode="reduce-overhead") if compiles else network
    halves = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)

    def run(images: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=halves):
            return forward(images.contiguous(memory_format=torch.channels_last))

    return run
