"""From operators to kernels: the fields that native code reads, with weights packed for one processor."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from huegen.arrays import Array, Floats
from huegen.native import operators as ops
from huegen.native.operators import BLOCK, Row, Tensor, blocks_of

Fields = dict[str, Any]  # a pointer is an address, None, or a Tensor or Row that the plan will place


class Processor(Protocol):
    """What differs between the CPU and CUDA."""

    map_itemsize: int

    def keep(self, array: Array) -> int:
        """The address of a copy that lives as long as the processor."""

    def pack_dense(self, weight: Floats, is_demodulation: bool) -> Array:
        """In float32, or in uint32 pairs of bf16."""

    def pack_conv(self, weight: Floats, conv: Fields) -> Array: ...

    def schedule_conv(self, conv: Fields, batch: int) -> tuple[int, int]:
        """The algorithm, and the number of parts that the sum is split into."""

    def norm_slices(self, planes: int, pixels: int) -> int: ...

    def new_program(self) -> Any: ...


@dataclass(frozen=True, eq=False)
class Kernel:
    kind: str
    fields: Fields

    @property
    def outputs(self) -> list[Tensor]:
        return [tensor for name in ("y", "scaled") if (tensor := self.fields.get(name))]

    @property
    def tensors(self) -> list[Tensor]:
        values = (value.tensor if isinstance(value, Row) else value for value in self.fields.values())
        return [value for value in values if isinstance(value, Tensor)]

    @property
    def inputs(self) -> list[Tensor]:
        outputs = self.outputs
        return [tensor for tensor in self.tensors if tensor not in outputs]


def padded(array: Floats, *axes: int) -> Floats:
    """Zeros appended up to whole blocks."""
    widths = [(0, -extent % BLOCK if axis in axes else 0) for axis, extent in enumerate(array.shape)]
    return np.pad(array, widths) if any(after for _, after in widths) else array


def prepare(op: ops.Operator, processor: Processor) -> Kernel:
    def per_channel(values: Floats | None) -> int | None:
        return None if values is None else processor.keep(padded(values, 0))

    fields: Fields = dict(vars(op))
    match op:
        case ops.Dense():
            weight = processor.pack_dense(padded(op.weight, 0, 1), op.scaled is not None)
            fields |= {"weight": processor.keep(weight), "paired": weight.dtype == np.uint32}
            fields |= {"bias": per_channel(op.bias), "out_blocks": op.y.blocks}
            fields |= {"inputs": op.x.width, "x_stride": op.x.tensor.elements}
        case ops.Repeat():
            fields |= {"width": op.x.width, "x_stride": op.x.tensor.elements, "copies": op.y.shape[0]}
        case ops.Load() | ops.Store():
            fields |= {"channels": op.y.shape[0], "pixels": op.y.pixels, "shared": False}
            if isinstance(op.x, np.ndarray):
                fields |= {"x": processor.keep(op.x), "shared": True}
        case ops.Upsample():
            fields |= _geometry(op.x)
        case ops.Conv():
            fields |= _conv_geometry(op) | {
                "bias": per_channel(op.bias),
                "noise_weight": per_channel(op.noise_weight),
            }
            fields["weight"] = processor.keep(processor.pack_conv(_padded_conv_weight(op), fields))
        case ops.InstanceNorm():
            fields |= {"scale": per_channel(op.scale), "bias": per_channel(op.bias)}
            fields |= {"blocks": op.x.blocks, "pixels": op.x.pixels}
        case ops.ToRgb():
            by_input = padded(op.weight[:, :, 0, 0], 0, 1)[:4].T
            fields |= _geometry(op.x) | {"weight": processor.keep(by_input), "channels": len(op.weight)}
    return Kernel(type(op).__name__, fields)


def _geometry(x: Tensor) -> Fields:
    return {"blocks": x.blocks, "height": x.shape[1], "width": x.shape[2]}


def _conv_geometry(op: ops.Conv) -> Fields:
    return {
        "height": op.x.shape[1],
        "width": op.x.shape[2],
        "in_blocks": op.x.blocks + (op.x2.blocks if op.x2 else 0),
        "first_blocks": op.x.blocks,
        "out_blocks": op.y.blocks,
        "out_height": op.y.shape[1],
        "out_width": op.y.shape[2],
        "size": op.size,
        "noise_size": op.noise.shape[0] if op.noise else 0,
    }


def _padded_conv_weight(op: ops.Conv) -> Floats:
    """Each of two concatenated inputs brings its own padding channels."""
    first = op.x.shape[0]
    if op.x2 is None or first == blocks_of(first) * BLOCK:
        return padded(op.weight, 0, 1)
    return np.concatenate([padded(part, 0, 1) for part in np.split(op.weight, [first], axis=1)], axis=1)
