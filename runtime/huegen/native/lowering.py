"""From an ONNX graph to one list of fused operators, the same for the CPU and CUDA."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from huegen.arrays import Array, Floats, Shape
from huegen.graph import DOMAIN, Graph, reads_batch_size
from huegen.native.operators import (
    Conv,
    Dense,
    InstanceNorm,
    Load,
    Operator,
    Repeat,
    Row,
    Store,
    Tensor,
    ToRgb,
    UnsupportedError,
    Upsample,
    expect,
)
from huegen.onnx_schema import schema

_BATCH = -(1 << 40)  # stands for the batch size in shape arithmetic
Op = TypeVar("Op", bound=Operator)


@dataclass(frozen=True)
class Lowered:
    operators: list[Operator]
    boundaries: dict[str, Tensor]  # every input and stage output, in the plain layout
    loads: dict[str, Load]  # for a stage output that is a map inside: how a later stage takes it in


# Values that cost nothing until a consumer either absorbs them or asks for a real tensor.
@dataclass(frozen=True)
class _Enlarged:
    source: Tensor


@dataclass(frozen=True)
class _Joined:
    first: Tensor
    second: Tensor


@dataclass(frozen=True)
class _Repeated:
    row: Row
    copies: int


def lower(graph: Graph, shapes: Mapping[str, Shape]) -> Lowered:
    """Raises UnsupportedError, naming the node, for anything that the kernels do not cover."""
    lowering = _Lowering(graph, shapes)
    for node in graph.proto.graph.node:
        try:
            lowering.visit(node)
        except (UnsupportedError, LookupError, ValueError, TypeError) as error:
            raise UnsupportedError(f"its {node.op_type} node {node.name!r}: {error}") from error
    expect(lowering.result.boundaries.keys() == shapes.keys(), "a stage output that the graph never computes")
    return lowering.result


def _attribute(attribute: schema.AttributeProto) -> Any:
    kinds = schema.AttributeProto
    values = {
        kinds.INT: attribute.i,
        kinds.FLOAT: attribute.f,
        kinds.STRING: attribute.s,
        kinds.INTS: list(attribute.ints),
    }
    return values[attribute.type]


def _floats(value: object) -> Floats:
    if not isinstance(value, np.ndarray) or value.dtype != np.float32:
        raise UnsupportedError("weights that are not constant float32")
    return value


def _tensor(value: object, layout: str) -> Tensor:
    if not isinstance(value, Tensor) or value.layout != layout:
        raise UnsupportedError(f"an input that is no {layout} tensor")
    return value


def _row(value: object) -> Row:
    if isinstance(value, Tensor) and len(value.shape) == 1:
        return Row(value, value.shape[0])
    if not isinstance(value, Row):
        raise UnsupportedError("an input that is no matrix")
    return value


def _equals(value: object, expected: object) -> bool:
    return isinstance(value, np.ndarray) and value.tolist() == expected


class _Lowering:
    """One method for each ONNX operator, taking its inputs by position and its attributes by name."""

    def __init__(self, graph: Graph, shapes: Mapping[str, Shape]) -> None:
        self.shapes = shapes
        inputs = {value.name: Tensor("plain", shapes[value.name]) for value in graph.proto.graph.input}
        self.result = Lowered([], inputs, {})
        self.values: dict[str, Any] = {"": None, **graph.weights, **inputs}
        # A boundary counts as a reader, so nothing is fused across it.
        self.readers = Counter([*shapes, *(name for node in graph.proto.graph.node for name in node.input)])
        self.maps: dict[object, Tensor] = {}
        self.fusable: dict[Tensor, Operator] = {}  # outputs with one reader, which may extend their operator
        self.handlers: dict[tuple[str, str], Callable[..., object]] = {
            ("", "Add"): self.add,
            ("", "Concat"): self.concat,
            ("", "Conv"): self.conv,
            ("", "Expand"): self.expand,
            ("", "Gather"): self.gather,
            ("", "Gemm"): self.gemm,
            ("", "InstanceNormalization"): self.instance_norm,
            ("", "LeakyRelu"): self.leaky_relu,
            ("", "Reshape"): self.reshape,
            ("", "Resize"): self.resize,
            ("", "Unsqueeze"): self.unsqueeze,
            (DOMAIN, "AddNoise"): self.add_noise,
            (DOMAIN, "DemodulatedConv"): self.demodulated_conv,
            (DOMAIN, "ModulatedConv"): self.modulated_conv,
        }

    def visit(self, node: schema.NodeProto) -> None:
        (name,) = node.output
        if reads_batch_size(node):
            self.values[name] = np.array([_BATCH])
            return
        expect((node.domain, node.op_type) in self.handlers, "no kernel for this operator")
        attributes = {attribute.name: _attribute(attribute) for attribute in node.attribute}
        value = self.handlers[node.domain, node.op_type](
            *(self.values[read] for read in node.input), **attributes
        )
        if isinstance(value, Operator):
            self.fusable.pop(self.emit(value), None)
            if self.readers[name] == 1 and name not in self.shapes:
                self.fusable[value.y] = value
            value = value.y
        self.values[name] = self.boundary(name, value) if name in self.shapes else value

    def emit(self, operator: Operator) -> Tensor:
        """Put an operator last. One that has just absorbed a node moves behind that node's other inputs."""
        if operator in self.result.operators:
            self.result.operators.remove(operator)
        self.result.operators.append(operator)
        return operator.y

    def boundary(self, name: str, value: object) -> Tensor:
        expect(name not in self.result.boundaries, "a tensor that is defined twice")
        if isinstance(value, _Repeated):
            value = self.emit(Repeat(value.row, Tensor("plain", (value.copies, value.row.width))))
        inside = value if isinstance(value, Tensor) and value.layout == "plain" else self.as_map(value)
        expect(inside.shape == self.shapes[name], "an output whose shape the metadata gives differently")
        plain = inside
        if inside.layout == "map":
            plain = self.emit(Store(inside, Tensor("plain", inside.shape)))
            self.result.loads[name] = Load(plain, inside)
        self.result.boundaries[name] = plain
        return inside

    def as_map(self, value: object) -> Tensor:
        if isinstance(value, Tensor) and value.layout == "map":
            return value
        expect(isinstance(value, Tensor | _Enlarged), "an input that is no feature map")
        if value not in self.maps:
            if isinstance(value, _Enlarged):
                channels, height, width = value.source.shape
                enlarged = Tensor("map", (channels, 2 * height, 2 * width))
                self.maps[value] = self.emit(Upsample(self.as_map(value.source), enlarged))
            else:
                plain = _tensor(value, "plain")
                self.maps[value] = self.emit(Load(plain, Tensor("map", plain.shape)))
        return self.maps[value]

    def extendable(self, value: object, *kinds: type[Op]) -> Op | None:
        """The operator that makes a value, if only this node reads it and nothing follows its bias yet."""
        operator = self.fusable.get(value) if isinstance(value, Tensor) else None
        is_open = getattr(operator, "slope", 1) == 1 and getattr(operator, "residual", None) is None
        return operator if isinstance(operator, kinds) and is_open else None

    def gemm(self, x: object, weight: object, bias: object = None, **attributes: float) -> Dense:
        plain = {"alpha": 1.0, "beta": 1.0, "transA": 0}
        expect(plain | attributes == plain | {"transB": 1}, "scaling or transposition")
        return Dense(_row(x), _floats(weight), None if bias is None else _floats(bias))

    def conv(self, x: object, weight: object, bias: object = None, **attributes: Any) -> Conv:
        return self.convolution(x, _floats(weight), attributes, bias=None if bias is None else _floats(bias))

    def demodulated_conv(self, x: object, weight: object, style: object, **attributes: Any) -> Conv:
        kernel, raw = _floats(weight), _tensor(style, "vector")
        energy = np.einsum("oiyx,oiyx->oi", kernel, kernel)
        scaled = Tensor("vector", raw.shape)
        demodulation = self.emit(Dense(_row(raw), energy, scaled=scaled))
        return self.convolution(x, kernel, attributes, style=scaled, demodulation=demodulation)

    def convolution(self, x: object, weight: Floats, attributes: dict[str, Any], **parts: Any) -> Conv:
        size, stride = weight.shape[-1], attributes.get("strides", [1])[0]
        defaults = {"auto_pad": b"NOTSET", "dilations": [1, 1], "group": 1, "kernel_shape": [size] * 2}
        found = defaults | {"pads": [0] * 4, "strides": [1, 1]} | attributes
        expect(
            found == defaults | {"pads": [size // 2] * 4, "strides": [stride] * 2},
            "groups, dilation or padding",
        )
        if isinstance(x, _Joined):
            return Conv(x.first, weight, x.second, stride, **parts)
        if isinstance(x, _Enlarged) and (size, stride) == (3, 1):
            return Conv(self.as_map(x.source), weight, upsample=True, **parts)
        return Conv(self.as_map(x), weight, stride=stride, **parts)

    def modulated_conv(self, x: object, weight: object, style: object, *, pads: list[int]) -> ToRgb:
        expect(not any(pads), "padding")
        return ToRgb(self.as_map(x), _floats(weight), _tensor(style, "vector"))

    def add_noise(self, x: object, noise: object, weight: object, bias: object, *, corner: list[int]) -> Conv:
        conv, image = self.extendable(x, Conv), _tensor(noise, "plain")
        if conv is None or conv.bias is not None:
            raise UnsupportedError("noise that follows no modulated convolution")
        channels, height, width = conv.y.shape
        rows, columns = image.shape
        expect(corner == [width, height] and rows == columns >= max(corner), "a misshapen noise image")
        conv.noise, conv.noise_weight = image, _floats(weight).reshape(channels)
        conv.bias = _floats(bias).reshape(channels)
        return conv

    def instance_norm(self, x: object, scale: object, bias: object, *, epsilon: float = 1e-5) -> InstanceNorm:
        return InstanceNorm(self.as_map(x), _floats(scale), _floats(bias), epsilon)

    def leaky_relu(self, x: object, *, alpha: float = 0.01) -> Operator:
        operator = self.extendable(x, Dense) or self.extendable(x, Conv) or self.extendable(x, InstanceNorm)
        if operator is None or not 0 <= alpha <= 1:
            raise UnsupportedError("an activation that cannot be fused")
        operator.slope = alpha
        return operator

    def add(self, first: object, second: object) -> Operator:
        for made, other in ((second, first), (first, second)):
            operator = self.fusable.get(made) if isinstance(made, Tensor) else None
            if (dense := self.extendable(made, Dense)) and isinstance(other, np.ndarray) and other.ndim == 0:
                dense.bias = np.full(dense.y.shape, _floats(other)) + (
                    0 if dense.bias is None else dense.bias
                )
                return dense
            if isinstance(operator, ToRgb) and isinstance(other, _Enlarged) and operator.previous is None:
                channels, height, width = _tensor(other.source, "plain").shape
                expect(operator.y.shape == (channels, 2 * height, 2 * width), "pictures of different sizes")
                operator.previous = other.source
                return operator
            if isinstance(operator, Conv | InstanceNorm) and operator.residual is None:
                operator.residual = self.as_map(other)
                expect(operator.residual.shape == operator.y.shape, "broadcasting")
                return operator
        raise UnsupportedError("a sum that cannot be fused")

    def resize(self, x: object, _: object, scales: object, *, mode: bytes, **attributes: Any) -> _Enlarged:
        is_plain = attributes.get("coordinate_transformation_mode", b"half_pixel") == b"half_pixel"
        is_plain &= not attributes.get("antialias") and "axes" not in attributes
        expect(
            is_plain and mode == b"linear" and _equals(scales, [1, 1, 2, 2]),
            "resizing other than bilinear 2x",
        )
        return _Enlarged(x if isinstance(x, Tensor) else self.as_map(x))

    def concat(self, *parts: Any, axis: int) -> Array | _Joined:
        if all(isinstance(part, np.ndarray) and part.size <= 4 for part in parts):
            return np.concatenate(parts, axis)
        expect(axis == 1, "concatenation along other than the channels")
        return _Joined(*map(self.as_map, parts))

    def reshape(self, x: object, shape: object, *, allowzero: int = 0) -> Row:
        plain = _tensor(x, "plain")
        expect(any(_equals(shape, [batch, plain.elements]) for batch in (-1, _BATCH)), "more than flattening")
        return Row(plain, plain.elements)

    def unsqueeze(self, x: object, axes: object) -> _Repeated:
        expect(_equals(axes, [1]), "a new axis other than the second")
        return _Repeated(_row(x), 1)

    def expand(self, x: object, shape: Any) -> _Repeated | Load:
        if isinstance(x, _Repeated) and x.copies == 1 and _equals(shape, [1, shape[1], 1]):
            return _Repeated(x.row, int(shape[1]))
        expect(_equals(shape, [_BATCH, 1, 1, 1]), "broadcasting other than over the batch")
        return Load(_floats(x), Tensor("map", _floats(x).shape))

    def gather(self, x: object, index: Any, *, axis: int = 0) -> Row:
        plain = _tensor(x, "plain")
        rows, width = plain.shape
        expect(axis == 1 and np.ndim(index) == 0 and 0 <= index < rows, "more than picking one row")
        return Row(plain, width, int(index) * width)
