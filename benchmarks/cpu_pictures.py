"""The rows of cpu.py for histograms, the loss, LUTs and the whole command."""

import multiprocessing
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
import PyOpenColorIO as ocio
import torch
from cpu_networks import SETTLE, peak_per_millisecond
from PIL import Image
from timing import print_row, race

import huegen
from huegen.looks import lattice
from huegen_train import HistogramLoss, binning

HISTOGRAM_WORK = 3 * 150**2 * 64**2  # multiply-adds

MATCHER_SCRIPT = """
import sys
import numpy as np
from color_matcher import ColorMatcher
from PIL import Image
photo, target = (np.asarray(Image.open(name)) for name in sys.argv[1:3])
result = ColorMatcher().transfer(photo, target, method="mkl")
Image.fromarray(result.clip(0, 255).astype(np.uint8)).save(sys.argv[3], quality=95, subsampling=0)
"""


def in_pytorch(function):
    """Without our kernels: three kernel matrices, and three matrix products."""
    return patch.object(binning, "_kernels", lambda: None)(function)


def error_of(found, expected):
    return f"{np.abs(found - expected).max() / np.abs(expected).max():.0e}"


def time_histogram(threads):
    def tight(pixels):
        return HistogramLoss().histogram(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255)[0].numpy()

    def prepare(_, seed):
        return np.random.default_rng(seed).integers(1, 256, (256, 256, 3), np.uint8)

    contenders = {
        "huegen": lambda pixels: huegen.histogram(pixels, threads=threads),
        "PyTorch": in_pytorch(tight),
    }
    times = race(contenders, prepare, 5, 20, SETTLE)
    error = error_of(*(call(prepare(None, 10_000)) for call in contenders.values()))
    print_row(
        "Histogram of 256 px",
        times,
        error,
        f"{HISTOGRAM_WORK / times['huegen'] / peak_per_millisecond():.0%}",
    )


def loss_gradient(images):
    images = images.detach().requires_grad_()
    HistogramLoss(targets="histograms")(images, torch.full((8, 3, 64, 64), 1 / 12288)).backward()
    return images.grad.numpy()


LOSSES = {"huegen": loss_gradient, "PyTorch": in_pytorch(loss_gradient)}


def random_images(_, seed, side=256):
    return 0.02 + 0.96 * torch.rand(8, 3, side, side, generator=torch.Generator().manual_seed(seed))


def loss_megabytes(name):
    """How far a step raises the peak of a new process's resident memory. Linux only."""

    def status(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    LOSSES[name](random_images(None, 0, side=8))
    images, before = random_images(None, 0), status("VmRSS")
    LOSSES[name](images)
    return status("VmHWM") - before


def time_loss():
    work, times = "HistogramLoss, forward and backward, batch 8", race(LOSSES, random_images, 3, 3, SETTLE)
    error = error_of(*(call(random_images(None, 10_000)) for call in LOSSES.values()))
    print_row(work, times, error, f"{24 * HISTOGRAM_WORK / times['huegen'] / peak_per_millisecond():.0%}")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print_row(
            "The same, memory", dict(zip(LOSSES, pool.map(loss_megabytes, LOSSES, 1), strict=True)), unit="MB"
        )


def time_lut(photo, target, threads):
    pixels = np.asarray(Image.open(photo))
    height, width, _ = pixels.shape
    lut = huegen.Lut(huegen.fit_look(photo, target).map(lattice(33)))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(threads) as pool:
        path = Path(folder, "look.cube")
        np.savetxt(path, lut.table.reshape(-1, 3), "%.6f", header="LUT_3D_SIZE 33", comments="")
        graph = av.filter.Graph()  # it uses all cores
        source = graph.add_buffer(width=width, height=height, format="rgb24", time_base=1)
        graph.link_nodes(source, graph.add("lut3d", file=str(path)), graph.add("buffersink")).configure()
        transform = ocio.FileTransform(str(path), interpolation=ocio.INTERP_TETRAHEDRAL)
        processor = ocio.Config.CreateRaw().getProcessor(transform)
        processor = processor.getOptimizedCPUProcessor(
            ocio.BIT_DEPTH_UINT8, ocio.BIT_DEPTH_UINT8, ocio.OPTIMIZATION_DEFAULT
        )

        def ffmpeg(frame):
            graph.push(frame)
            return graph.pull()

        def open_colour(array):  # in place, with a band for each core
            list(pool.map(processor.applyRGB, np.array_split(array, threads)))
            return array

        def prepare(name, seed):
            array = np.roll(pixels, seed, 0)
            return av.VideoFrame.from_ndarray(array, "rgb24") if name == "FFmpeg" else array

        contenders = {
            "huegen": lambda array: lut.apply(array, threads=threads),
            "FFmpeg": ffmpeg,
            "OpenColorIO": open_colour,
        }
        times = race(contenders, prepare, 3, 5, SETTLE)
        error = np.abs(lut.apply(pixels).pixels.astype(np.int16) - open_colour(pixels.copy())).max()
    print_row(f"A 33³ LUT on {height * width / 1e6:.0f} MP", times, f"{error} level")


def time_command(photo, target):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.jpg")
        commands = {
            "huegen": [
                Path(sys.executable).with_name("gen-run"),
                "recolor",
                photo,
                "--to",
                target,
                "-o",
                out,
            ],
            "color-matcher": [sys.executable, "-c", MATCHER_SCRIPT, photo, target, out],
        }
        contenders = {
            name: lambda _, command=command: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            for name, command in commands.items()
        }
        print_row("Cold gen-run recolor, JPEG to JPEG", race(contenders, lambda *_: out.unlink(True), 2, 3))
