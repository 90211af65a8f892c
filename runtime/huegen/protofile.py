"""Parsing an ONNX file with its weights read straight into arrays.

Protobuf alone would copy them three times, which takes longer than all the rest of loading. So this only
walks the framing that leads to them, and leaves every other field to protobuf.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError

from huegen.arrays import Array
from huegen.onnx_schema import schema

_GRAPH, _INITIALIZER, _RAW_DATA = (number << 3 | 2 for number in (7, 5, 9))  # keys: a field and its wire type
_MAX_FIELDS = 200_000  # in one message; a model has a few for each node


def read_proto(path: Path) -> tuple[schema.ModelProto, dict[int, Array]]:
    """The model without its initializers' raw data, and those bytes by each initializer's index."""
    model, raw = schema.ModelProto(), {}
    with path.open("rb") as file:
        for graph_end in _fields(file, path.stat().st_size, model, _GRAPH):
            for tensor_end in _fields(file, graph_end, model.graph, _INITIALIZER):
                for end in _fields(file, tensor_end, model.graph.initializer.add(), _RAW_DATA):
                    raw[len(model.graph.initializer) - 1] = data = np.empty(end - file.tell(), np.uint8)
                    if file.readinto(data.data) != len(data):
                        raise DecodeError
    return model, raw


def _fields(file: BinaryIO, end: int, message: Any, wanted: int) -> Iterator[int]:
    """Merges fields into the message, but stops inside each wanted one, and yields where that ends."""
    for _ in range(_MAX_FIELDS):
        if (start := file.tell()) == end:
            return
        key = _varint(file)
        number = _varint(file)  # a value, or a length; our files have no other wire types at these levels
        if key & 7 not in (0, 2) or (stop := file.tell() + (number if key & 7 else 0)) > end:
            break
        if key == wanted:
            yield stop
        else:
            file.seek(start)
            message.MergeFromString(file.read(stop - start))
    raise DecodeError


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 127) << shift
        if byte[0] < 128:
            return value
    raise DecodeError
