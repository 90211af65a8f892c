"""Running work on a GPU: transfers through pinned memory, stream ordering, and CUDA-graph replay."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from huegen.errors import BackendError
from huegen.gpu.arrays import AnyArray, DeviceArray
from huegen.gpu.device import Buffer, CapturedGraph, Gpu, PinnedBuffer

Enqueue = Callable[[list[int]], None]  # takes the inputs' addresses, then the outputs'
_SEEN_ONCE, _UNCAPTURABLE = object(), object()


class Replayer:
    """Aligned device arrays are used where they lie. A graph freezes addresses, so work is launched
    directly the first time that its addresses occur, and captured the second. Not thread-safe.
    """

    def __init__(self, gpu: Gpu, alignment: int, graphs: int) -> None:
        self.gpu, self._alignment, self._capacity = gpu, alignment, graphs
        self._staging: dict[int, tuple[Buffer, PinnedBuffer]] = {}
        self._graphs: dict[Hashable, Any] = {}  # least recently used first

    def run(
        self, key: Hashable, enqueue: Enqueue, inputs: Mapping[str, AnyArray], outputs: Mapping[str, AnyArray]
    ) -> None:
        """Waits for the outputs. `key` stands for all that `enqueue` depends on, other than addresses."""
        runtime, stream = self.gpu.runtime, self.gpu.stream
        arrays = [*inputs.values(), *outputs.values()]
        with self.gpu.current():
            for producer in {array.stream for array in arrays if isinstance(array, DeviceArray)}:
                if producer is not None:
                    runtime.wait_for(stream, producer)
            places = [self._place(slot, array) for slot, array in enumerate(arrays)]
            for slot, array in enumerate(inputs.values()):
                device, outside = places[slot]
                if isinstance(array, np.ndarray):
                    self._staging[slot][1].shaped_like(array)[...] = array
                if device != outside:
                    runtime.copy(device, outside, array.nbytes, stream)
            try:
                self._launch(key, enqueue, [device for device, _ in places])
                for (device, outside), array in zip(places[len(inputs) :], outputs.values(), strict=True):
                    if device != outside:
                        runtime.copy(outside, device, array.nbytes, stream)
            finally:
                runtime.synchronize(stream)
        for slot, array in enumerate(outputs.values(), start=len(inputs)):
            if isinstance(array, np.ndarray):
                array[...] = self._staging[slot][1].shaped_like(array)

    def _place(self, slot: int, array: AnyArray) -> tuple[int, int]:
        """Where the kernels find an array, and where it is copied from or to."""
        if isinstance(array, DeviceArray) and array.address % self._alignment == 0:
            return array.address, array.address
        if slot not in self._staging or self._staging[slot][0].size < array.nbytes:
            self._staging[slot] = Buffer(self.gpu, array.nbytes), PinnedBuffer(self.gpu, array.nbytes)
        device, pinned = self._staging[slot]
        return device.address, array.address if isinstance(array, DeviceArray) else pinned.address

    def _launch(self, key: Hashable, enqueue: Enqueue, addresses: list[int]) -> None:
        key = (key, *addresses)
        graph = self._graphs.pop(key, None)
        if graph is _SEEN_ONCE:
            graph = self._capture(enqueue, addresses)
        if isinstance(graph, CapturedGraph):
            self.gpu.runtime.launch_graph(graph.handle, self.gpu.stream)
        else:
            if self._capacity == 1:
                self._graphs.clear()  # the direct launch changes the state that the graph was made in
            enqueue(addresses)
        self._graphs[key] = graph or _SEEN_ONCE
        if len(self._graphs) > self._capacity:
            del self._graphs[next(iter(self._graphs))]

    def _capture(self, enqueue: Enqueue, addresses: list[int]) -> object:
        try:
            self.gpu.runtime.begin_capture(self.gpu.stream)
            try:
                enqueue(addresses)
            finally:
                graph = CapturedGraph(self.gpu, self.gpu.runtime.end_capture(self.gpu.stream))
        except BackendError:
            return _UNCAPTURABLE  # as some TensorRT layers are; a real fault recurs in the direct launch
        return graph
