"""Networks as ONNX files that turn pixels into patches, so that scoring needs no PyTorch."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch.nn import functional

from culicast.core.errors import InputError
from culicast.facade.backbones import create_backbone, normalisation
from culicast.facade.heads import Head
from culicast.facade.params import Recipe

# Later layers know objects, and have lost the texture of a stain or a crack.
_DEPTHS = (1 / 2, 2 / 3)
_FUSED_ATTENTION = 23  # the first ONNX version in which attention is one operation


class _Pooled(torch.nn.Module):
    """A classifier without its last layer. It sees the whole photo as one patch."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        self.mean, self.spread = normalisation(network)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.patches((pixels.permute(2, 0, 1)[None].float() - self.mean) / self.spread)

    def patches(self, photo: torch.Tensor) -> torch.Tensor:
        return self.network.forward_head(self.network.forward_features(photo), pre_logits=True)


class _Middle(_Pooled):
    """The patches of two middle layers, side by side, at one byte for each feature.

    It takes a photo's quarters apart: attention's cost grows with the square of the patches.
    """

    def layers(self, quarters: torch.Tensor) -> list[torch.Tensor]:
        indices = [math.ceil(len(self.network.feature_info) * depth) - 1 for depth in _DEPTHS]
        return list(
            self.network.forward_intermediates(
                quarters, indices, stop_early=True, intermediates_only=True
            )
        )

    def patches(self, photo: torch.Tensor) -> torch.Tensor:
        grids = self.layers(torch.cat(torch.cat(photo.chunk(2, dim=2)).chunk(2, dim=3)))
        layers = []
        for grid in grids:
            if (finer := round(grid.shape[-1] / grids[-1].shape[-1])) > 1:
                grid = functional.avg_pool2d(grid, finer, ceil_mode=True)
            flat = grid.permute(0, 2, 3, 1).flatten(0, 2)
            layers.append(functional.layer_norm(flat, flat.shape[1:]))
        features = torch.cat(layers, dim=1)
        # A few features are far larger than the rest.
        return (functional.softsign(features / 4) * 127).round().to(torch.int8)


def frozen_network(recipe: Recipe) -> tuple[bytes, list[int]]:
    """With 8-bit matrix products, which are twice as fast. Also each layer's number of features."""
    quarter = replace(recipe, side=recipe.side // 2)
    middle = _Middle(create_backbone(quarter)).eval()
    if not hasattr(middle.network, "forward_intermediates"):
        raise InputError(f"params.yaml: facade.backbone: {recipe.backbone} cannot be used frozen")
    with torch.no_grad():
        widths = [grid.shape[1] for grid in middle.layers(torch.zeros(1, 3, *[quarter.side] * 2))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.onnx")
        quantize_dynamic(
            _exported(middle, recipe.side),
            path,
            ["MatMul"],
            per_channel=True,
            reduce_range=True,  # or older processors overflow
            weight_type=QuantType.QInt8,
        )
        return path.read_bytes(), widths


def tuned_network(network: Any, side: int) -> tuple[bytes, Head]:
    """At full precision, with its last layer as the head."""
    last = network.get_classifier()
    weights = last.weight.detach().flatten(1).numpy().T
    attending = np.stack([np.zeros_like(weights), weights], axis=1)
    head = Head(attending, np.eye(len(last.bias)), last.bias.detach().numpy())
    return _exported(_Pooled(network).eval(), side).SerializeToString(), head


def _exported(module: torch.nn.Module, side: int) -> Any:
    pixels = torch.zeros(side, side, 3, dtype=torch.uint8)
    program = torch.onnx.export(
        module, (pixels,), input_names=["pixels"], opset_version=_FUSED_ATTENTION, verbose=False
    )
    assert program is not None
    proto = program.model_proto
    for node in proto.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    del proto.graph.value_info[:]
    return proto
