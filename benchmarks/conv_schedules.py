"""Times every tile and split of every convolution in both networks on a GPU, against the planner's choice.

    python benchmarks/conv_schedules.py -o schedules.json

Use it after changing the convolution kernel or the estimate in huegen/native/cuda.py. Weights come from
a cold cache and activations from a warm one, as in a whole network.
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch
from harness import exported_network

from huegen.gpu.device import CapturedGraph, Gpu, native_runtime
from huegen.modelfile import read_model
from huegen.native.cuda import Cuda
from huegen.native.kernels import prepare
from huegen.native.lowering import lower
from huegen.native.operators import Conv, Tensor

REPEATS = 6
SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
SLOT_BYTES = 1 << 28


class Stopwatch:
    def __init__(self):
        self.cuda = Cuda(Gpu(native_runtime(), 0), "fp16")
        self.stream = torch.cuda.ExternalStream(self.cuda.gpu.stream)
        self.inputs, self.weights = (
            0.1 * torch.randn(size // 2, device="cuda", dtype=torch.half)
            for size in (SLOT_BYTES, 4 * SLOT_BYTES)
        )
        self.outputs = torch.empty(2, SLOT_BYTES, dtype=torch.uint8, device="cuda")
        self.events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
        torch.cuda.synchronize()

    def microseconds(self, conv, batch, schedule):
        gpu, program = self.cuda.gpu, self.cuda.new_program()
        fields = {
            name: self.inputs.data_ptr() if isinstance(value, Tensor) else value
            for name, value in conv.items()
        }
        fields |= {"batch": batch, "y": self.outputs[0].data_ptr(), "workspace": self.outputs[1].data_ptr()}
        for repeat in range(REPEATS):
            weight = self.weights.data_ptr() + repeat * SLOT_BYTES // 2
            program.add(
                "Conv",
                fields | {"weight": weight, "algorithm": schedule.algorithm, "splits": schedule.splits},
            )
        gpu.runtime.begin_capture(gpu.stream)
        program.run([], gpu.stream)
        graph, times = CapturedGraph(gpu, gpu.runtime.end_capture(gpu.stream)), []
        with torch.cuda.stream(self.stream):
            for _ in range(3):
                self.weights[-SLOT_BYTES // 4 :].max()  # pushes the weights out of the cache
                self.events[0].record()
                gpu.runtime.launch_graph(graph.handle, gpu.stream)
                self.events[1].record()
                self.events[1].synchronize()
                times.append(self.events[0].elapsed_time(self.events[1]))
        return 1000 * min(times) / REPEATS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--capacity", type=int, default=16)
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 3, 8])
    options = parser.parse_args()
    watch, records = Stopwatch(), []
    for family in ("histogan", "rehistogan"):
        with tempfile.TemporaryDirectory() as folder:
            file = read_model(exported_network(family, Path(folder), capacity=options.capacity)[1])
        convs = [
            prepare(op, watch.cuda).fields
            for op in lower(file.graph, file.metadata.shapes).operators
            if isinstance(op, Conv)
        ]
        for batch in options.batch:
            best_total = chosen_total = 0
            for conv in convs:
                chosen = watch.cuda.schedule_conv(conv, batch)
                candidates = [
                    found
                    for found in watch.cuda.schedules(conv, batch)
                    if found.splits in SPLITS or found[:2] == chosen
                ]
                times = {found: watch.microseconds(conv, batch, found) for found in candidates}
                best_total += min(times.values())
                chosen_total += next(time for found, time in times.items() if found[:2] == chosen)
                shape = {name: isinstance(value, Tensor) or value for name, value in conv.items()}
                records.append(
                    {
                        "family": family,
                        "batch": batch,
                        "conv": shape,
                        "times": [[*found, time] for found, time in times.items()],
                    }
                )
            print(
                f"{family}, batch {batch}: chosen {chosen_total:.0f} us, best {best_total:.0f} us", flush=True
            )
    options.out.write_text(json.dumps(records))


if __name__ == "__main__":
    main()
