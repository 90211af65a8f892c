"""GPU memory in and out, graph replay, and the choice of precision."""

import subprocess
import sys

import numpy as np
import pytest

import huegen
from huegen import DeviceArray
from huegen.gpu.bindings import BindingsRuntime
from huegen.gpu.device import Gpu, native_runtime
from huegen.gpu.replay import Replayer
from support import IS_EMULATED, ROOT, assert_close, drawn_photo, golden_case

pytestmark = pytest.mark.cuda
needs_hardware = pytest.mark.skipif(IS_EMULATED, reason="uses another CUDA library")
NAME = "histogan-transparent-aug"


class Foreign:
    """Another library's array."""

    def __init__(self, array, **changes):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__ | changes


@pytest.fixture(scope="module")
def gpu():
    return Gpu(native_runtime(), 0)


@pytest.fixture(scope="module")
def model(golden_model):
    return huegen.load(golden_model(NAME), device="cuda", precision="fp32")


@pytest.fixture
def uploaded(gpu):
    return {name: DeviceArray.upload(gpu, array) for name, array in golden_case(NAME)[0].items()}


def test_device_arrays_are_used_where_they_lie(model, gpu, uploaded, monkeypatch):
    expected = golden_case(NAME)[1]
    with monkeypatch.context() as patch:
        patch.setattr(gpu.runtime, "copy", lambda *_: pytest.fail("an array was copied"))
        output = model.run({name: Foreign(array) for name, array in uploaded.items()})["output"]
    assert isinstance(output, DeviceArray)
    assert_close(output.numpy(), expected, 1e-4)


def test_a_replayed_graph_sees_new_contents(model, gpu, uploaded, monkeypatch):
    inputs, expected = golden_case(NAME)
    out, launches, launch = DeviceArray.empty(gpu, expected.shape), [], gpu.runtime.launch_graph
    monkeypatch.setattr(gpu.runtime, "launch_graph", lambda *arguments: launches.append(launch(*arguments)))
    for order in ([0, 1], [1, 0], [1, 1]):
        for name, array in uploaded.items():
            contents = inputs[name][order]
            gpu.copy(array.address, contents.ctypes.data, array.nbytes)
        assert model.run(uploaded, out={"output": out})["output"] is out
        assert_close(out.numpy(), expected[order], 1e-4)
    assert len(launches) >= 2


def test_the_producers_stream_is_awaited(model, gpu, uploaded, monkeypatch):
    awaited = []
    monkeypatch.setattr(gpu.runtime, "wait_for", lambda _, other: awaited.append(other))
    model.run({"z": Foreign(uploaded["z"], stream=77)}, last="mapping")
    model.run({"z": Foreign(uploaded["z"], stream=77)}, last="mapping", stream=88)
    model.run({"z": uploaded["z"]}, last="mapping")
    assert awaited == [77, 88, 1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"strides": (4, 8)}, "contiguous"),
        ({"typestr": "<f2"}, "float32"),
        ({"data": (4096, False)}, "not on cuda:0"),
        ({"shape": (2, 31)}, "shape"),
    ],
)
def test_an_unusable_device_array_is_refused(model, uploaded, changes, cause):
    with pytest.raises(huegen.SettingsError, match=cause):
        model.run(uploaded | {"z": Foreign(uploaded["z"], **changes)})


def test_a_cpu_model_refuses_device_arrays(golden_model, uploaded):
    with pytest.raises(huegen.SettingsError, match="device='cuda'"):
        huegen.load(golden_model(NAME), device="cpu").run(uploaded)


def test_pictures_stay_on_the_gpu(gpu):
    pixels, look = drawn_photo(30, 41), huegen.Lut(huegen.Lut.identity(3).table ** 2)
    on_device = DeviceArray.upload(gpu, pixels)
    assert_close(huegen.histogram(on_device).numpy(), huegen.histogram(pixels), 2e-5)
    assert np.abs(look.apply(on_device).numpy().astype(int) - np.asarray(look.apply(pixels))).max() <= 1


def test_auto_takes_fp16_only_where_the_probe_holds(golden_model):
    model = huegen.load(golden_model(NAME))
    assert (model.backend, model.device, model.precision) == ("native", "cuda:0", "fp16")
    # This network's output spans 100 times the value range, and so does its rounding error.
    assert huegen.load(golden_model("rehistogan-internal-hist")).precision == "fp32"


def test_a_gpu_that_is_not_there_is_an_error(golden_model):
    with pytest.raises(huegen.BackendError, match="no cuda:99"):
        huegen.load(golden_model(NAME), device="cuda:99")


@needs_hardware
def test_cuda_bindings_transfers_and_replays():
    gpu = Gpu(BindingsRuntime("tensorrt"), 0)
    assert gpu.runtime.describe(0) == native_runtime().describe(0)
    assert gpu.runtime.versions()[0] == native_runtime().versions()[0]
    replayer, enqueued = Replayer(gpu, alignment=256, graphs=1), []

    def enqueue(addresses):
        enqueued.append(addresses)
        gpu.runtime.copy(addresses[1], addresses[0], 40, gpu.stream)

    for start in range(4):
        source, result = np.arange(start, start + 11, dtype=np.float32), np.empty(10, np.float32)
        misaligned = DeviceArray.upload(gpu, source)[1:]
        misaligned.stream = 1
        assert gpu.runtime.device_of(misaligned.address) == 0
        replayer.run("copy", enqueue, {"x": misaligned}, {"y": result})
        np.testing.assert_array_equal(result, source[1:])
    assert len(enqueued) == 2


@needs_hardware
@pytest.mark.parametrize("on_side_stream", [False, True])
def test_work_still_queued_in_pytorch_is_seen(model, on_side_stream):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    inputs, expected = golden_case(NAME)
    ready = {name: torch.from_numpy(array).cuda() for name, array in inputs.items()}
    late, out = (
        {name: torch.zeros_like(tensor) for name, tensor in ready.items()},
        torch.empty(expected.shape).cuda(),
    )
    model.run(ready)
    stream = torch.cuda.Stream() if on_side_stream else torch.cuda.default_stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(200_000_000)
        for name, tensor in late.items():
            tensor.copy_(ready[name])
    model.run(late, out={"output": out}, stream=stream.cuda_stream if on_side_stream else None)
    assert_close(out.cpu().numpy(), expected, 1e-4)


@needs_hardware
@pytest.mark.parametrize(
    ("library", "example"), [("cupy", "cupy_frames.py"), ("pycuda", "pycuda_buffers.py")]
)
def test_the_examples_run(golden_model, library, example):
    pytest.importorskip(library)
    command = [sys.executable, ROOT / "examples" / example, golden_model("rehistogan")]
    assert (
        "matches the host's result"
        in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    )
