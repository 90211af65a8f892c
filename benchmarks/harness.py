"""What the networks' benchmarks share: full-size networks with random weights."""

import torch

from huegen.probe import draw_inputs
from huegen_export.exporting import build
from huegen_train.families import FAMILIES
from huegen_train.layers import ModulatedConv, Noise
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
    shapes, kinds = zip(*network.signature().inputs.values(), strict=True)
    output = network(
        *map(torch.from_numpy, draw_inputs(dict(enumerate(kinds)), dict(enumerate(shapes)), 0).values())
    )
    for layer in network.modules():
        if (
            isinstance(layer, ModulatedConv) and not layer.demodulate
        ):  # so decibels mean what they do in a picture
            layer.weight /= output.max() - output.min()
    graph, metadata = build(network, family)
    path = folder / f"{family}.onnx"
    graph.write(path)
    return network, path, metadata


def fresh_inputs(metadata, batch, seed):
    return draw_inputs(metadata.probe.inputs, metadata.shapes, seed, batch)
