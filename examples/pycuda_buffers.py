"""Run a model on a pycuda program's own buffers.

python examples/pycuda_buffers.py recolor.onnx
"""

import sys

import numpy as np
from pycuda import driver, gpuarray

import huegen

# huegen uses the primary context. pycuda.autoinit makes another one, whose memory huegen cannot reach.
driver.init()
context = driver.Device(0).retain_primary_context()
context.push()  # in every thread that calls pycuda
try:
    model = huegen.load(sys.argv[1], device="cuda")
    size, bins = model.metadata.size, model.metadata.histogram.bins
    frame = np.random.default_rng(0).random((size, size, 3), np.float32)
    on_host = {
        "image": frame.transpose(2, 0, 1)[None].copy(),
        "histogram": huegen.histogram(frame[..., ::-1], bins=bins)[None],
        "noise": np.full((1, size, size), 0.5, np.float32),
    }
    stream = driver.Stream()
    inputs = {name: gpuarray.to_gpu_async(array, stream=stream) for name, array in on_host.items()}
    output = gpuarray.empty((1, 3, size, size), np.float32)
    model.run(inputs, out={"output": output}, stream=stream.handle)

    np.testing.assert_array_equal(output.get(), model.run(on_host)["output"])
    print(f"{model}: the result on the GPU matches the host's result")
finally:
    context.pop()
