"""A HistoGAN's graph with a projection built in, from operators that every back end has."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from huegen.arrays import Array, Floats, Shape
from huegen.graph import Graph
from huegen.modelfile import ModelFile
from huegen.native.operators import BLOCK
from huegen.onnx_schema import schema
from huegen.projection.file import PROBE_SEED, Fit

# Styles gain this many numbers. The first multiplies the block's offsets, and the rest keep rows aligned.
GATE = np.eye(1, BLOCK, dtype=np.float32)[0]


def derive(file: ModelFile, fit: Fit) -> ModelFile:
    """Raises ValueError or LookupError if the two do not go together."""
    if not (fit.offsets.size or fit.maps.size):
        return file
    graph = Graph(file.graph.copy_proto(), dict(file.graph.weights))
    shapes = dict(file.metadata.shapes)
    if fit.offsets.size:
        _add_offsets(graph, fit.offsets)
        blocks, latent = shapes["styles"]
        shapes["styles"] = (blocks, latent + len(GATE))
    if fit.maps.size:
        _add_maps(graph, fit.maps)
    # Engines are cached under the checksum.
    digest = hashlib.sha256(file.metadata.checksum.encode() + fit.offsets.tobytes())
    digest.update(fit.maps.data)
    probe = replace(file.metadata.probe, seed=PROBE_SEED, expected=fit.header.probe)
    metadata = replace(file.metadata, shapes=shapes, probe=probe, checksum=digest.hexdigest())
    return ModelFile(file.path, metadata, graph.cut(metadata.span(), shapes))


def _add_offsets(graph: Graph, offsets: Floats) -> None:
    """As a column of each style layer rather than in its bias, so a block is redrawn without compiling."""
    nodes = graph.proto.graph.node
    rows = {node.output[0] for node in nodes if node.op_type == "Gather" and node.input[0] == "styles"}
    layers = [node for node in nodes if node.op_type == "Gemm" and node.input[0] in rows]
    weights = [graph.weights[node.input[1]] for node in layers]
    parts = _split(offsets, [weight.shape[:1] for weight in weights])
    for node, weight, offset in zip(layers, weights, parts, strict=True):
        _set_weights(graph, node, np.hstack([weight, np.outer(offset, GATE)]))

    # The mapping opens the gate, so that the probe covers the offsets.
    makers = {node.output[0]: node for node in nodes}
    last = makers["styles"]
    while last.op_type != "Gemm":
        last = makers.pop(last.input[0])
    weight, bias = (graph.weights[name] for name in last.input[1:])
    _set_weights(graph, last, np.pad(weight, [(0, len(GATE)), (0, 0)]), np.concatenate([bias, GATE]))


def _add_maps(graph: Graph, maps: Floats) -> None:
    nodes = list(graph.proto.graph.node)
    layers = [node for node in nodes if node.op_type == "AddNoise"]
    shapes = [(len(graph.weights[node.input[2]]), *node.attribute[0].ints[::-1]) for node in layers]
    parts = iter(_split(maps, shapes))
    batch = next(
        node.input[1] for node in nodes if node.op_type == "Expand" and node.input[0] in graph.weights
    )
    rebuilt = []
    for node in nodes:
        rebuilt.append(node)
        if node.op_type != "AddNoise":
            continue
        values, name = next(parts), node.output[0]
        identity = f"identity.{len(values)}"
        graph.weights[f"{name}.map"] = values
        graph.weights[identity] = np.eye(len(values), dtype=np.float32)[..., None, None]
        node.output[0] = f"{name}.plain"
        rebuilt += [
            _node("Expand", [f"{name}.map", batch], f"{name}.maps"),
            _node("Add", [f"{name}.plain", f"{name}.maps"], f"{name}.sum"),
            # Our kernels add a map only after their activation, so the activation needs another to ride on.
            _node("Conv", [f"{name}.sum", identity], name),
        ]
    graph.proto.graph.CopyFrom(
        schema.GraphProto(name=graph.proto.graph.name, node=rebuilt, input=graph.proto.graph.input)
    )


def _node(operator: str, inputs: list[str], output: str) -> schema.NodeProto:
    return schema.NodeProto(name=output, op_type=operator, input=inputs, output=[output])


def _set_weights(graph: Graph, node: schema.NodeProto, *weights: Array) -> None:
    """Under new names, since other nodes may share the old."""
    for index, values in enumerate(weights, start=1):
        node.input[index] = f"{node.output[0]}.projected.{index}"
        graph.weights[node.input[index]] = values


def _split(flat: Floats, shapes: Sequence[Shape]) -> list[Floats]:
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    if len(flat) != ends[-1]:
        raise ValueError(f"it has {len(flat)} numbers where the model takes {ends[-1]}")
    return [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
