"""Both networks, the histogram and its loss on a GPU, beside PyTorch (and TensorRT where it is installed).

    python benchmarks/gpu.py

Every contender gets inputs in GPU memory, and is timed on the host until its result is complete.
"""

import argparse
import copy
import importlib.util
import tempfile
from pathlib import Path

import torch
from harness import exported_network, fresh_inputs
from timing import race
from torch.nn import functional as F

import huegen
from huegen.histogram_config import HistogramConfig
from huegen.probe import Agreement
from huegen_train import HistogramLoss
from huegen_train.histogram_feature import histogram_feature
from huegen_train.layers import ModulatedConv

ROUNDS, CALLS = 5, 20


def graphed(function, *buffers):
    """A call that replays function(*buffers) as a CUDA graph and waits for it, and the graph's output."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            function(*buffers)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = function(*buffers)

    def replay(_):
        graph.replay()
        torch.cuda.synchronize()

    return replay, output


def serving_copy(network, memory_format):
    """PyTorch at its best: all in fp16, with the squared weights of demodulation summed beforehand."""
    network = copy.deepcopy(network).cuda()
    for layer in network.modules():
        if isinstance(layer, ModulatedConv) and layer.demodulate:
            layer.to_style.bias += 1
            energy = layer.weight.square().sum((2, 3)).half()
            epsilon = torch.full((len(energy),), 1e-7, device="cuda", dtype=torch.half)

            def forward(x, w, layer=layer, energy=energy, epsilon=epsilon):
                style = layer.to_style(w)
                demodulation = F.linear(style.square(), energy, epsilon).rsqrt()
                return (
                    F.conv2d(x * style[..., None, None], layer.weight, padding=1)
                    * demodulation[..., None, None]
                )

            layer.forward = forward
    return network.half().to(memory_format=memory_format)


def time_network(family, batches, folder, compiled, **settings):
    network, path, metadata = exported_network(family, folder, **settings)
    models = {
        f"huegen {precision}": huegen.load(path, "cuda", "native", precision)
        for precision in ("fp16", "fp32")
    }
    if importlib.util.find_spec("tensorrt"):
        models["TensorRT fp16"] = huegen.load(path, "cuda", "tensorrt", "fp16")
    peers = {
        "PyTorch fp16": serving_copy(network, torch.contiguous_format),
        "PyTorch fp16, channels last": serving_copy(network, torch.channels_last),
    }
    if compiled:
        peers["torch.compile fp16"] = torch.compile(serving_copy(network, torch.channels_last), dynamic=False)
    for batch in batches:
        print(f"\n{family}, {metadata.size} px, batch {batch}")
        report(*race_network(network.cuda(), models, peers, metadata, batch), ours="huegen fp16")


def race_network(network, models, peers, metadata, batch):
    drawn = [fresh_inputs(metadata, batch, seed) for seed in range(2)]
    ends = [{name: torch.from_numpy(array).cuda() for name, array in inputs.items()} for inputs in drawn]
    buffers = {name: tensor.clone() for name, tensor in ends[0].items()}
    halves = [tensor.half() for tensor in buffers.values()]

    def prepare(_, seed):
        for (name, buffer), half in zip(buffers.items(), halves, strict=True):
            half.copy_(torch.lerp(ends[0][name], ends[1][name], seed / (ROUNDS * (CALLS + 2)), out=buffer))
        torch.cuda.synchronize()

    contenders, outputs = {}, {}
    for name, model in models.items():
        out = {"output": torch.empty(batch, *metadata.shapes["output"], device="cuda")}
        contenders[name], outputs[name] = (
            lambda _, model=model, out=out: model.run(buffers, out=out),
            out["output"],
        )
    for name, peer in peers.items():
        contenders[name], outputs[name] = graphed(peer, *halves)
    contenders["huegen fp16, host arrays"] = lambda _: models["huegen fp16"].run(drawn[0])
    times = race(contenders, prepare, ROUNDS, CALLS)
    expected = network(*buffers.values()).cpu().numpy()
    notes = {
        name: str(Agreement.between(output.float().cpu().numpy(), expected, (0, 1)))
        for name, output in outputs.items()
    }
    return times, notes


def time_histogram():
    config, out = HistogramConfig(), torch.empty(3, 64, 64, device="cuda")
    pixels = torch.rand(256, 256, 3, device="cuda")
    planes = pixels.permute(2, 0, 1)[None].contiguous()

    def prepare(*_):
        planes.copy_(pixels.uniform_().permute(2, 0, 1))
        torch.cuda.synchronize()

    replay, expected = graphed(lambda images: histogram_feature(images, config), planes)
    contenders = {
        "huegen": lambda _: huegen.histogram(pixels, out=out),
        "huegen, allocating": lambda _: huegen.histogram(pixels),
        "PyTorch": lambda _: (histogram_feature(planes, config), torch.cuda.synchronize()),
        "PyTorch, CUDA graph": replay,
    }
    times = race(contenders, prepare, ROUNDS, CALLS)
    huegen.histogram(pixels, out=out)
    print("\nhistogram of 256 px, defaults")
    report(
        times,
        {"huegen": f"largest error {(out - expected).abs().max() / expected.max():.1e} of the peak"},
        ours="huegen",
    )


def time_loss():
    loss = HistogramLoss(targets="histograms")
    targets = loss.histogram(torch.rand(8, 3, 256, 256, device="cuda"))

    def prepare(*_):
        images = torch.rand(8, 3, 256, 256, device="cuda", requires_grad=True)
        torch.cuda.synchronize()
        return images

    times = race(
        {"HistogramLoss": lambda images: (loss(images, targets).backward(), torch.cuda.synchronize())},
        prepare,
        ROUNDS,
        CALLS,
    )
    print("\nloss, forward and backward, 256 px, batch 8")
    report(times, {}, ours="HistogramLoss")


def report(times, notes, ours):
    for name, milliseconds in times.items():
        print(
            f"  {name:<28} {milliseconds:8.3f} ms {milliseconds / times[ours]:6.2f}x  {notes.get(name, '')}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--capacity", type=int, default=16)
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 8])
    parser.add_argument(
        "--compile", action="store_true", help="add torch.compile, which takes minutes to warm up"
    )
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # for the fp32 reference; the peers are fp16
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    )
    with tempfile.TemporaryDirectory() as folder:
        for family in ("histogan", "rehistogan"):
            time_network(
                family,
                options.batch,
                Path(folder),
                options.compile,
                size=options.size,
                capacity=options.capacity,
            )
    time_histogram()
    time_loss()


if __name__ == "__main__":
    main()
