"""Both networks and the histogram on the CPU, beside PyTorch, ONNX Runtime and (if installed) OpenVINO.

    python benchmarks/cpu.py

Peers get the exported graph, in which activations are modulated and weights are constant.
"""

import argparse
import copy
import importlib.util
import platform
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from harness import exported_network, fresh_inputs, relative_error
from timing import race

import huegen
from huegen.half import inlined
from huegen.histogram_config import HistogramConfig
from huegen.modelfile import read_model
from huegen.native.cpu import chosen_isa, thread_count
from huegen_train.histogram_feature import histogram_feature

SETTLE = 0.3  # seconds


def pytorch(network):
    return lambda inputs: network(*map(torch.from_numpy, inputs.values())).numpy()


def onnx_runtime(path, threads):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def open_vino(path, inputs, threads):
    import openvino

    plain = path.with_suffix(".inlined.onnx")
    inlined(read_model(path).graph).write(plain)
    core = openvino.Core()
    graph = core.read_model(plain)
    graph.reshape({name: array.shape for name, array in inputs.items()})  # it is faster with static shapes
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda inputs: request.infer(inputs)[0]


def time_network(family, batches, threads, folder, **settings):
    network, path, metadata = exported_network(family, folder, **settings)
    model = huegen.load(path, "cpu", "native", "fp32", threads)
    contenders = {
        "huegen": lambda inputs: model.run(inputs)["output"],
        "PyTorch": pytorch(network),
        "PyTorch, channels last": pytorch(copy.deepcopy(network).to(memory_format=torch.channels_last)),
        "ONNX Runtime": onnx_runtime(path, threads),
    }
    for batch in batches:
        check = fresh_inputs(metadata, batch, seed=10_000)
        if importlib.util.find_spec("openvino"):
            contenders["OpenVINO"] = open_vino(path, check, threads)
        times = race(
            contenders,
            lambda _, seed, batch=batch: fresh_inputs(metadata, batch, seed),
            3,
            max(2, 6 // batch),
            SETTLE,
        )
        report(f"{family}, {metadata.size} px, batch {batch}", contenders, times, check)


def time_histogram(threads):
    contenders = {
        "huegen": lambda pixels: huegen.histogram(pixels, threads=threads),
        "PyTorch": lambda pixels: histogram_feature(
            torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255, HistogramConfig()
        )[0].numpy(),
    }

    def prepare(_, seed):
        return np.random.default_rng(seed).integers(0, 256, (256, 256, 3), np.uint8)

    report(
        "histogram of 256 px, defaults",
        contenders,
        race(contenders, prepare, 3, 20, SETTLE),
        prepare(None, 10_000),
    )


def report(title, contenders, times, check):
    print(f"\n{title}")
    expected = contenders["PyTorch"](check)
    for name, milliseconds in times.items():
        error = relative_error(contenders[name](check), expected)
        print(
            f"  {name:<24} {milliseconds:8.1f} ms {milliseconds / times['huegen']:6.2f}x  error {error:.0e}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--capacity", type=int, default=16)
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--threads", type=int, default=thread_count(None))
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print(
        f"{platform.machine()}, {chosen_isa()}, {options.threads} threads; "
        f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}"
    )
    with tempfile.TemporaryDirectory() as folder:
        for family in ("histogan", "rehistogan"):
            time_network(
                family,
                options.batch,
                options.threads,
                Path(folder),
                size=options.size,
                capacity=options.capacity,
            )
    time_histogram(options.threads)


if __name__ == "__main__":
    main()
