"""Arrays in GPU memory, exchanged with PyTorch, CuPy and pycuda through `__cuda_array_interface__`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from huegen.arrays import Array, Shape
from huegen.errors import SettingsError
from huegen.gpu.device import Buffer, Gpu

DEFAULT_STREAM = 1  # the interface's name for CUDA's legacy default stream


@dataclass(eq=False, slots=True)
class DeviceArray:
    """A contiguous array on a GPU. What huegen returns is complete, and safe to use on any stream."""

    address: int
    shape: Shape
    dtype: np.dtype[Any]
    gpu: Gpu
    owner: object  # keeps the memory alive
    stream: int | None = None  # may still be writing to it

    @classmethod
    def empty(cls, gpu: Gpu, shape: Shape, dtype: DTypeLike = np.float32) -> "DeviceArray":
        buffer = Buffer(gpu, math.prod(shape) * np.dtype(dtype).itemsize)
        return cls(buffer.address, shape, np.dtype(dtype), gpu, buffer)

    @classmethod
    def upload(cls, gpu: Gpu, array: Array) -> "DeviceArray":
        array = np.ascontiguousarray(array)
        result = cls.empty(gpu, array.shape, array.dtype)
        gpu.copy(result.address, array.ctypes.data, array.nbytes)
        return result

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        data = (self.address, False)
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": data,
            "strides": None,
            "stream": self.stream,
        }

    def __getitem__(self, samples: slice) -> "DeviceArray":
        """Consecutive items of the first axis."""
        start, stop, step = samples.indices(self.shape[0])
        if step != 1:
            raise IndexError("a DeviceArray has only contiguous slices")
        address = self.address + start * (self.nbytes // self.shape[0])
        return DeviceArray(
            address, (max(stop - start, 0), *self.shape[1:]), self.dtype, self.gpu, self.owner, self.stream
        )

    def numpy(self) -> Array:
        """A copy in host memory."""
        result = np.empty(self.shape, self.dtype)
        self.gpu.copy(result.ctypes.data, self.address, self.nbytes)
        return result


AnyArray = Array | DeviceArray


def interface_of(array: object) -> dict[str, Any] | None:
    return None if isinstance(array, np.ndarray) else getattr(array, "__cuda_array_interface__", None)


def borrow(
    name: str, array: object, interface: dict[str, Any], gpu: Gpu, stream: int | None = None
) -> DeviceArray:
    """Another library's array, without a copy. `stream` overrides what its interface says."""
    shape, dtype, address = tuple(interface["shape"]), np.dtype(interface["typestr"]), interface["data"][0]
    if interface.get("mask") is not None or not _is_contiguous(
        shape, interface.get("strides"), dtype.itemsize
    ):
        raise SettingsError(
            f"{name}: a device array must be contiguous and unmasked. Make a contiguous copy."
        )
    if 0 in shape or gpu.runtime.device_of(address) != gpu.index:
        raise SettingsError(f"{name}: is empty or not on {gpu.device}. Move it there, or choose its device.")
    # PyTorch and pycuda name no stream, yet may have work queued on the default one.
    producer = (interface.get("stream") if stream is None else stream) or DEFAULT_STREAM
    return DeviceArray(address, shape, dtype, gpu, array, producer)


def _is_contiguous(shape: Shape, strides: Shape | None, itemsize: int) -> bool:
    return strides is None or all(
        extent == 1 or stride == itemsize * math.prod(shape[axis + 1 :])
        for axis, (extent, stride) in enumerate(zip(shape, strides, strict=True))
    )
