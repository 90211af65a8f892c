"""The Runtime on cuda-bindings, for back ends that must work where huegen was built without nvcc."""

from typing import Any

from huegen.errors import BackendError, import_extra


class BindingsRuntime:
    def __init__(self, extra: str) -> None:
        self._api = import_extra("cuda.bindings.runtime", extra, "this back end")

    def _call(self, name: str, *arguments: object) -> Any:
        try:
            status, *results = getattr(self._api, name)(*arguments)
        except RuntimeError as error:  # a library is missing
            raise BackendError(f"{name} failed: {error}") from error
        if status:
            self._api.cudaGetLastError()  # so that later calls do not report it again
            raise BackendError(f"{name} failed: {status.name}")
        return results[0] if results else None

    def device_count(self) -> int:
        return int(self._call("cudaGetDeviceCount"))

    def describe(self, index: int) -> tuple[str, int, int, int]:
        gpu = self._call("cudaGetDeviceProperties", index)
        name = gpu.name.split(b"\0")[0].decode()
        return name, 10 * gpu.major + gpu.minor, gpu.multiProcessorCount, gpu.sharedMemPerBlockOptin

    def versions(self) -> tuple[int, int]:
        return self._call("cudaDriverGetVersion"), self._call("cudaRuntimeGetVersion")

    def swap_device(self, index: int) -> int:
        previous = int(self._call("cudaGetDevice"))
        self._call("cudaSetDevice", index)
        return previous

    def device_of(self, address: int) -> int:
        found, kinds = self._call("cudaPointerGetAttributes", address), self._api.cudaMemoryType
        return (
            int(found.device)
            if found.type in (kinds.cudaMemoryTypeDevice, kinds.cudaMemoryTypeManaged)
            else -1
        )

    def allocate(self, size: int) -> int:
        return int(self._call("cudaMalloc", size))

    def free(self, address: int) -> None:
        self._call("cudaFree", address)

    def allocate_pinned(self, size: int) -> int:
        return int(self._call("cudaMallocHost", size))

    def free_pinned(self, address: int) -> None:
        self._call("cudaFreeHost", address)

    def create_stream(self) -> int:
        return int(self._call("cudaStreamCreateWithFlags", self._api.cudaStreamNonBlocking))

    def destroy_stream(self, stream: int) -> None:
        self._call("cudaStreamDestroy", stream)

    def copy(self, target: int, source: int, size: int, stream: int) -> None:
        self._call(
            "cudaMemcpyAsync", target, source, size, self._api.cudaMemcpyKind.cudaMemcpyDefault, stream
        )

    def wait_for(self, stream: int, other: int) -> None:
        event = self._call("cudaEventCreateWithFlags", self._api.cudaEventDisableTiming)
        try:
            self._call("cudaEventRecord", event, other)
            self._call("cudaStreamWaitEvent", stream, event, 0)
        finally:
            self._call("cudaEventDestroy", event)

    def synchronize(self, stream: int) -> None:
        self._call("cudaStreamSynchronize", stream)

    def begin_capture(self, stream: int) -> None:
        self._call(
            "cudaStreamBeginCapture", stream, self._api.cudaStreamCaptureMode.cudaStreamCaptureModeRelaxed
        )

    def end_capture(self, stream: int) -> int:
        graph = self._call("cudaStreamEndCapture", stream)
        try:
            return int(self._call("cudaGraphInstantiate", graph, 0))
        finally:
            self._call("cudaGraphDestroy", graph)

    def launch_graph(self, graph: int, stream: int) -> None:
        self._call("cudaGraphLaunch", graph, stream)

    def destroy_graph(self, graph: int) -> None:
        self._call("cudaGraphExecDestroy", graph)
