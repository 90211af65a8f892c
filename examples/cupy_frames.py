"""Recolour a frame that lives in CuPy, on CuPy's stream, without a copy to the host.

python examples/cupy_frames.py recolor.onnx
"""

import sys

import cupy
import numpy as np

import huegen

model = huegen.load(sys.argv[1], device="cuda")
size, bins = model.metadata.size, model.metadata.histogram.bins

with cupy.cuda.Stream(non_blocking=True):  # huegen reads this stream from the arrays, and waits for it
    ramp = cupy.linspace(0.1, 0.9, size, dtype=cupy.float32)
    frame = cupy.stack(cupy.broadcast_arrays(ramp[:, None], ramp, ramp[::-1] * ramp[:, None]))
    target = cupy.ascontiguousarray(frame.transpose(1, 2, 0)[..., ::-1])
    inputs = {
        "image": frame[None],
        "histogram": cupy.asarray(huegen.histogram(target, bins=bins))[None],
        "noise": cupy.full((1, size, size), 0.5, cupy.float32),
    }
    output = cupy.empty_like(inputs["image"])
    for _ in range(3):  # with the same buffers, calls after the first replay one CUDA graph
        model.run(inputs, out={"output": output})

np.testing.assert_array_equal(
    output.get(), model.run({name: array.get() for name, array in inputs.items()})["output"]
)
print(f"{model}: the result on the GPU matches the host's result")
