"""What the speed benchmarks share: full-size networks with random weights, and fair timing."""

import statistics
import time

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


def race(contenders, prepare, rounds, calls, settle=0.0):
    """Median milliseconds of each contender. They take turns, so a change in the machine's speed hits all.

    prepare(name, seed) makes a call's argument, outside the timing; no contender sees a seed twice.
    """
    times = {name: [] for name in contenders}
    for turn in range(rounds):
        for name, call in contenders.items():
            time.sleep(settle)  # the last contender's threads stop spinning
            for index in range(-2, calls):
                argument = prepare(name, turn * (calls + 2) + index + 2)
                start = time.perf_counter()
                call(argument)
                if index >= 0:
                    times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(values) for name, values in times.items()}


def relative_error(found, expected):
    return float(np.abs(found - expected).max() / np.ptp(expected))
