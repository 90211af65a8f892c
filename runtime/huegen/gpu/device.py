"""One GPU, on its primary context, with a stream of its own."""

import ctypes
import re
import weakref
from collections.abc import Callable
from types import TracebackType
from typing import Protocol

import numpy as np

from huegen import _native
from huegen.arrays import Array
from huegen.errors import BackendError, SettingsError


class Runtime(Protocol):
    """The few CUDA calls that huegen makes. Each raises BackendError on failure."""

    def device_count(self) -> int: ...
    def describe(self, index: int) -> tuple[str, int, int, int]:
        """The name, compute capability (87 for 8.7), multiprocessors, and shared bytes for one block."""

    def versions(self) -> tuple[int, int]:
        """The CUDA versions of the driver and of this runtime (12060 for 12.6)."""

    def swap_device(self, index: int) -> int:
        """Make a device current in this thread, and return the one that was."""

    def device_of(self, address: int) -> int:
        """-1 if the address is not device memory."""

    def allocate(self, size: int) -> int: ...
    def free(self, address: int) -> None: ...
    def allocate_pinned(self, size: int) -> int: ...
    def free_pinned(self, address: int) -> None: ...
    def create_stream(self) -> int: ...
    def destroy_stream(self, stream: int) -> None: ...
    def copy(self, target: int, source: int, size: int, stream: int) -> None: ...
    def wait_for(self, stream: int, other: int) -> None: ...
    def synchronize(self, stream: int) -> None: ...
    def begin_capture(self, stream: int) -> None: ...
    def end_capture(self, stream: int) -> int: ...
    def launch_graph(self, graph: int, stream: int) -> None: ...
    def destroy_graph(self, graph: int) -> None: ...


def native_runtime() -> Runtime:
    """The runtime linked into our kernels."""
    if _native.cuda is None:
        raise BackendError(
            "huegen was built without its CUDA kernels. Put nvcc on PATH and install huegen again."
        )
    runtime: Runtime = _native.cuda
    return runtime


def cuda_index(device: str) -> int | None:
    """None for the CPU."""
    if not (match := re.fullmatch(r"cpu|cuda(?::(\d{1,4}))?", device)):
        raise SettingsError(f"device must be cpu, cuda or cuda:N; got {device!r}.")
    return None if device == "cpu" else int(match[1] or 0)


def _release(owner: object, function: Callable[[int], None], handle: int) -> None:
    """Free a handle with its owner. At exit the driver does that, and may be gone already."""
    weakref.finalize(owner, function, handle).atexit = False


class Gpu:
    def __init__(self, runtime: Runtime, index: int) -> None:
        try:
            count = runtime.device_count()
        except BackendError as error:
            raise BackendError(
                f"no GPU can be used ({error}). Run gen-run doctor, or use the CPU."
            ) from error
        if index >= count:
            raise BackendError(
                f"there is no cuda:{index}; this machine has {count} GPU(s). Choose another device."
            )
        self.runtime, self.index, self.device = runtime, index, f"cuda:{index}"
        self.name, self.capability, self.multiprocessors, self.shared_bytes = runtime.describe(index)
        with self.current():
            self.stream = runtime.create_stream()
        _release(self, runtime.destroy_stream, self.stream)

    def current(self) -> "_Current":
        """A context in which this GPU is the thread's device; the caller's own is restored after."""
        return _Current(self)

    def copy(self, target: int, source: int, size: int) -> None:
        """Copy in any direction, and wait for it."""
        with self.current():
            self.runtime.copy(target, source, size, self.stream)
            self.runtime.synchronize(self.stream)


class _Current:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    def __enter__(self) -> None:
        self._previous = self._gpu.runtime.swap_device(self._gpu.index)

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._previous != self._gpu.index:
            self._gpu.runtime.swap_device(self._previous)


class Buffer:
    """Device memory, aligned to 256 bytes."""

    def __init__(self, gpu: Gpu, size: int) -> None:
        with gpu.current():
            self.address, self.size = gpu.runtime.allocate(max(size, 1)), size
        _release(self, gpu.runtime.free, self.address)


class PinnedBuffer:
    """Page-locked host memory."""

    def __init__(self, gpu: Gpu, size: int) -> None:
        with gpu.current():
            self.address = gpu.runtime.allocate_pinned(size)
        _release(self, gpu.runtime.free_pinned, self.address)
        self._bytes = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(self.address))

    def shaped_like(self, array: Array) -> Array:
        return self._bytes[: array.nbytes].view(array.dtype).reshape(array.shape)


class CapturedGraph:
    def __init__(self, gpu: Gpu, handle: int) -> None:
        self.handle = handle
        _release(self, gpu.runtime.destroy_graph, handle)
