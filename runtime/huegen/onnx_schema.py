"""ONNX's protobuf classes, without `import onnx`, which costs more than recolouring a photo."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as schema
else:
    _file = Path(importlib.util.find_spec("onnx").origin).with_name("onnx_ml_pb2.py")
    _spec = importlib.util.spec_from_file_location("huegen._onnx_ml_pb2", _file)
    schema = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(schema)

__all__ = ["schema"]
