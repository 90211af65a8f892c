"""A small model made on the spot, whose probe comes from NumPy, for testing back ends without a file."""

from pathlib import Path

import numpy as np
import onnx.parser

from huegen.graph import Graph
from huegen.metadata import FORMAT, Distribution, Metadata, Probe, Stage
from huegen.modelfile import ModelFile
from huegen.probe import draw_inputs, sample

_TEXT = """
<ir_version: 9, opset_import: ["" : 18]>
selftest (float[batch, 3, 24, 24] image) => (float[batch, 20, 24, 24] output) {
    summed = Conv<pads = [1, 1, 1, 1]>(image, weight)
    normal = InstanceNormalization(summed, scale, bias)
    output = LeakyRelu<alpha = 0.2>(normal)
}"""


def self_test_model() -> ModelFile:
    rng = np.random.RandomState(0)
    shapes: dict[str, tuple[int, ...]] = {"image": (3, 24, 24), "output": (20, 24, 24)}
    kinds: dict[str, Distribution] = {"image": "normal"}
    weight, (scale, bias) = rng.standard_normal((20, 3, 3, 3)), rng.random_sample((2, 20))

    padded = np.pad(draw_inputs(kinds, shapes, seed=0)["image"][0], [(0, 0), (1, 1), (1, 1)])
    summed = np.einsum(
        "iyxuv,oiuv->yxo", np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)), weight
    )
    normal = (summed - summed.mean((0, 1))) / np.sqrt(summed.var((0, 1)) + 1e-5) * scale + bias
    expected = np.maximum(normal, 0.2 * normal).transpose(2, 0, 1)

    weights = {"weight": weight, "scale": scale, "bias": bias}
    graph = Graph(
        onnx.parser.parse_model(_TEXT), {name: values.astype(np.float32) for name, values in weights.items()}
    )
    stages, probe = (Stage("whole", ("image",), ("output",)),), Probe(0, kinds, sample(expected).tolist())
    metadata = Metadata(
        FORMAT, "self-test", "none", 24, (0, 1), None, shapes, stages, {}, graph.checksum(), probe
    )
    return ModelFile(Path("the self-test"), metadata, graph)
