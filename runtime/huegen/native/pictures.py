"""Running the kernels that work on whole pictures, wherever the pixels are."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from huegen.arrays import Floats, Shape, to_depth
from huegen.errors import PictureError, SettingsError
from huegen.gpu.arrays import AnyArray, DeviceArray, borrow, interface_of
from huegen.gpu.device import Gpu, cuda_index, native_runtime
from huegen.histogram_config import KERNELS, SPACES, HistogramConfig
from huegen.native.cpu import Cpu
from huegen.native.cuda import Cuda
from huegen.native.plan import Plan
from huegen.picture import Picture, as_picture

_DEPTHS: dict[np.dtype[Any], int] = {np.dtype(np.uint8): 0, np.dtype(np.uint16): 1, np.dtype(np.float32): 2}
_BIN_TILE = 64  # kBinTile
_MAX_PIXELS = 2**31 - 2**20  # the kernels count samples in 32 bits


@cache
def shared_cuda(index: int) -> Cuda:
    return Cuda(Gpu(native_runtime(), index), "fp32")


class PictureJob:
    """A picture, checked, with the processor that will work on it."""

    def __init__(
        self,
        source: Any,
        device: str | None,
        threads: int | None,
        stream: int | None,
        histogram: HistogramConfig | None = None,
    ) -> None:
        self.picture: Picture | None = None
        self.pixels: AnyArray
        self.processor: Any
        self._stream = stream
        if interface := interface_of(source):
            index = (
                max(native_runtime().device_of(interface["data"][0]), 0)
                if device is None
                else cuda_index(device)
            )
            if index is None:
                raise SettingsError(
                    "the picture is on a GPU, but the device is cpu. Copy it to the host first."
                )
            self.processor = shared_cuda(index)
            self.pixels = borrow("the picture", source, interface, self.processor.gpu, stream)
        else:
            index = cuda_index(device or "cpu")
            self.processor = Cpu(threads) if index is None else shared_cuda(index)
            self.picture = as_picture(source, whole=histogram is None)
            if histogram and self.picture.profile:
                self.picture = _srgb_where_counted(self.picture, histogram)
            pixels = self.picture.pixels
            self.pixels = np.require(pixels, np.float32 if pixels.dtype.kind == "f" else None, ["C", "A"])
        shape, dtype = self.pixels.shape, self.pixels.dtype
        if (
            len(shape) != 3
            or shape[2] not in (3, 4)
            or dtype not in _DEPTHS
            or not 0 < shape[0] * shape[1] <= _MAX_PIXELS
        ):
            raise PictureError(
                f"{dtype} pixels of shape {list(shape)} cannot be used. "
                "Pass [height, width, 3 or 4] in uint8, uint16 or float32."
            )

    def histogram(self, config: HistogramConfig, out: Any = None) -> Any:
        result = (
            self._empty(config.shape, np.dtype(np.float32))
            if out is None
            else self._borrowed(out, config.shape)
        )
        plan = _planned(_histogram_plan, self.processor, self.pixels, config)
        self.processor.execute(plan, {"picture": self.pixels}, {"y": result})
        return result if out is None else out

    def apply(self, kind: str, tables: Mapping[str, Floats | None], sizes: Mapping[str, int]) -> Any:
        result = self._empty(self.pixels.shape, self.pixels.dtype)
        given = {name: table for name, table in tables.items() if table is not None}
        slots = {name: (slot, 0) for slot, name in enumerate([*given, "y"], start=2)}
        fields = tuple({**dict.fromkeys(tables), **slots, **sizes}.items())
        plan = _planned(_look_plan, self.processor, self.pixels, (kind, fields))
        self.processor.execute(plan, {"picture": self.pixels, **given}, {"y": result})
        if self.picture is None:
            return result
        same_depth = result.dtype == self.picture.pixels.dtype
        return replace(
            self.picture, pixels=result if same_depth else to_depth(result, self.picture.pixels.dtype)
        )

    def _empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        return np.empty(shape, dtype) if self.picture else DeviceArray.empty(self.processor.gpu, shape, dtype)

    def _borrowed(self, out: Any, shape: Shape) -> DeviceArray:
        if self.picture is None and (interface := interface_of(out)) and not interface["data"][1]:
            array = borrow("out", out, interface, self.processor.gpu, self._stream)
            if array.shape == shape and array.dtype == np.float32:
                return array
        raise SettingsError(
            f"out is for a picture on a GPU, and must be a float32 device array of shape {list(shape)}."
        )


def _srgb_where_counted(picture: Picture, config: HistogramConfig) -> Picture:
    """A histogram reads few of a large picture's pixels, so only those and their neighbours are converted."""
    lines = []
    for count, extent in zip(
        config.sample_shape(picture.height, picture.width), picture.pixels.shape, strict=False
    ):
        index = np.arange(count)
        places = (
            (index + 0.5) * extent / count - 0.5
            if config.resizing == "interpolation"
            else index * extent // count
        )
        lines.append(np.unique((places.round().astype(int)[:, None] + [-1, 0, 1]).clip(0, extent - 1)))
    pixels, counted = np.zeros(picture.pixels.shape, picture.pixels.dtype), np.ix_(*lines)
    pixels[counted] = Picture(picture.pixels[counted], picture.profile).to_srgb().pixels
    return Picture(pixels)


def _planned(make: Any, processor: Any, pixels: AnyArray, details: object) -> Plan:
    """A GPU's plans are kept, since graph replay goes by the plan. The CPU's cost next to nothing."""
    plan: Plan = (make if isinstance(processor, Cuda) else make.__wrapped__)(
        processor, pixels.shape, pixels.dtype, details
    )
    return plan


def _picture_fields(shape: Shape, dtype: np.dtype[Any]) -> dict[str, object]:
    return {
        "data": (1, 0),
        "height": shape[0],
        "width": shape[1],
        "channels": shape[2],
        "depth": _DEPTHS[dtype],
    }


@lru_cache(maxsize=32)
def _histogram_plan(
    processor: Cpu | Cuda, shape: Shape, dtype: np.dtype[Any], config: HistogramConfig
) -> Plan:
    rows, columns = config.sample_shape(*shape[:2])
    planes, bins, _ = map(int, config.shape)
    tiles = planes * (-(-bins // _BIN_TILE)) ** 2
    slices = processor.histogram_slices(rows * columns, tiles)
    fields = {
        "picture": _picture_fields(shape, dtype),
        "y": (2, 0),
        "workspace": (0, 0),
        "space": SPACES.index(config.space),
        "kernel": KERNELS.index(config.kernel),
        "rows": int(rows),
        "columns": int(columns),
        "planes": planes,
        "bins": bins,
        "slices": int(slices),
        "low": config.limits[0],
        "high": config.limits[1],
        "width": config.width,
        "interpolate": config.resizing == "interpolation" and (rows, columns) != shape[:2],
        "weighted": bool(config.weighted),
    }
    program = processor.new_program()
    program.add("Histogram", fields)
    return Plan(program, (slices + 1) * tiles * _BIN_TILE**2 * 4)


@lru_cache(maxsize=32)
def _look_plan(
    processor: Cpu | Cuda,
    shape: Shape,
    dtype: np.dtype[Any],
    look: tuple[str, tuple[tuple[str, object], ...]],
) -> Plan:
    kind, fields = look
    program = processor.new_program()
    program.add(kind, {"picture": _picture_fields(shape, dtype), **dict(fields)})
    return Plan(program, 0)
