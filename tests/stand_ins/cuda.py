"""cuda.bindings.runtime on host memory. Work waits in its stream until that is synchronized."""

import ctypes
from enum import IntEnum
from types import SimpleNamespace

import numpy as np

Status = IntEnum("Status", {"cudaSuccess": 0, "cudaErrorMemoryAllocation": 2})
OK = (Status.cudaSuccess,)
DEFAULT_STREAM = 1


class HostCuda:
    cudaStreamNonBlocking, cudaEventDisableTiming = 1, 2
    cudaMemcpyKind = SimpleNamespace(cudaMemcpyDefault=4)
    cudaMemoryType = SimpleNamespace(cudaMemoryTypeDevice=2, cudaMemoryTypeManaged=3)
    cudaStreamCaptureMode = SimpleNamespace(cudaStreamCaptureModeRelaxed=2)

    def __init__(self):
        self.name, self.is_full, self.replays = "Stand-in", False, 0
        self.device_memory, self.pinned_memory = {}, {}
        self.streams, self.captures, self.graphs = {DEFAULT_STREAM: []}, {}, []

    def enqueue(self, stream, work):
        (self.captures if stream in self.captures else self.streams)[stream].append(work)

    def is_on_device(self, address, size=1):
        blocks = list(self.device_memory.items())
        return any(start <= address <= start + len(block) - size for start, block in blocks)

    def _allocate(self, memory, size):
        if self.is_full:
            return Status.cudaErrorMemoryAllocation, 0
        block = np.full(size + 256, 255, np.uint8)  # NaN as floats
        block = block[-block.ctypes.data % 256 :][:size]
        memory[block.ctypes.data] = block
        return *OK, block.ctypes.data

    def cudaMalloc(self, size):
        return self._allocate(self.device_memory, size)

    def cudaMallocHost(self, size):
        return self._allocate(self.pinned_memory, size)

    def cudaFree(self, address):
        del self.device_memory[address]
        return OK

    def cudaFreeHost(self, address):
        del self.pinned_memory[address]
        return OK

    def cudaPointerGetAttributes(self, address):
        return *OK, SimpleNamespace(type=2 * self.is_on_device(address), device=0)

    def cudaMemcpyAsync(self, target, source, size, kind, stream):
        self.enqueue(stream, lambda: ctypes.memmove(target, source, size))
        return OK

    def cudaGetDeviceCount(self):
        return *OK, 1

    def cudaGetDeviceProperties(self, index):
        sizes = {"multiProcessorCount": 8, "sharedMemPerBlockOptin": 1 << 16}
        return *OK, SimpleNamespace(name=self.name.encode(), major=8, minor=7, **sizes)

    def cudaGetDevice(self):
        return *OK, 0

    def cudaStreamCreateWithFlags(self, flags):
        stream = 100 + len(self.streams)
        self.streams[stream] = []
        return *OK, stream

    def cudaStreamSynchronize(self, stream):
        while self.streams[stream]:
            self.streams[stream].pop(0)()
        return OK

    def cudaEventCreateWithFlags(self, flags):
        return *OK, SimpleNamespace()

    def cudaEventRecord(self, event, stream):
        event.stream = stream
        return OK

    def cudaStreamWaitEvent(self, stream, event, flags):
        self.enqueue(stream, lambda: self.cudaStreamSynchronize(event.stream))
        return OK

    def cudaStreamBeginCapture(self, stream, mode):
        self.captures[stream] = []
        return OK

    def cudaStreamEndCapture(self, stream):
        return *OK, self.captures.pop(stream)

    def cudaGraphInstantiate(self, graph, flags):
        self.graphs.append(graph)
        return *OK, len(self.graphs) - 1

    def cudaGraphLaunch(self, graph, stream):
        self.replays += 1
        self.streams[stream] += self.graphs[graph]
        return OK

    def _succeed(self, *_):
        return OK

    cudaGetLastError = cudaSetDevice = cudaStreamDestroy = cudaEventDestroy = _succeed
    cudaGraphDestroy = cudaGraphExecDestroy = _succeed
