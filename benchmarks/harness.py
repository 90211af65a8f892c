"""What the networks' benchmarks share: full-size networks with random weights."""

import numpy as np
import torch

from huegen.probe import draw_inputs
from huegen_export.exporting import build
from huegen_train.families import FAMILIES
from huegen_train.layers import Noise
from huegen_train.settings import build_settings


def exported_network(family, folder, **settings):
    """The PyTorch network, and the path and metadata of its export."""
    torch.manual_seed(0)
    network = (
        FAMILIES[family]
        .network(build_settings(FAMILIES[family].settings, settings))
        .eval()
        .requires_grad_(False)
    )
    for layer in network.modules():
        if isinstance(layer, Noise):  # zero at first, and an engine might fold zeros away
            layer.weight.normal_(0, 0.1), layer.bias.normal_(0, 0.1)
    graph, metadata = build(network, family)
    path = folder / f"{family}.onnx"
    graph.write(path)
    return network, path, metadata


def fresh_inputs(metadata, batch, seed):
    return draw_inputs(metadata.probe.inputs, metadata.shapes, seed, batch)


def relative_error(found, expected):
    return float(np.abs(found - expected).max() / np.ptp(expected))
