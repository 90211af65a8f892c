"""A training step of HistoGAN and ReHistoGAN, beside the same step in the authors' formulation.

    THP_MEM_ALLOC_ENABLE=1 python benchmarks/training.py PHOTOS [--size 256] [--set KEY=VALUE]...

That formulation gives each picture its own weights in a grouped convolution, takes a histogram for each
picture and plane, and keeps channels first. The networks, data, losses, optimiser and settings are the same.
The variable is the one that gen-train sets.
"""

import argparse
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path
from unittest.mock import patch

import torch
from torch.nn import functional as F

from huegen_train import data, histogram_loss
from huegen_train.collection import Collection
from huegen_train.families import FAMILIES
from huegen_train.family import Step
from huegen_train.layers import ModulatedConv
from huegen_train.processes import Processes
from huegen_train.settings import build_settings
from huegen_train.updating import Updater

EPS = 1e-6


def grouped_convolution(layer, x, w):
    weights = layer.weight * (layer.to_style(w) + 1)[:, None, :, None, None]
    if layer.demodulate:
        weights = weights * (weights.square().sum(dim=(2, 3, 4), keepdim=True) + 1e-8).rsqrt()
    y = F.conv2d(x.reshape(1, -1, *x.shape[2:]), weights.flatten(0, 1), padding="same", groups=len(x))
    return y.reshape(len(x), -1, *x.shape[2:])


def histogram_by_planes(images, config):
    images, side = images[:, :3].clamp(0, 1), config.sample_shape(*images.shape[2:])[0]
    if config.resizing == "interpolation":
        images = F.interpolate(images, (side, side), mode="bilinear")
    else:
        picked = torch.arange(side) * images.shape[2] // side
        images = images[:, :, picked][..., picked]
    centres, histograms = torch.linspace(*config.limits, config.bins), []
    for pixels in images.flatten(2):
        logs, weight, planes = (pixels + EPS).log(), (pixels.square().sum(0) + EPS).sqrt(), []
        for own, *others in ((0, 1, 2), (1, 0, 2), (2, 0, 1)):
            u, v = (
                1 / (1 + ((logs[own] - logs[other])[:, None] - centres).square() / config.sigma**2)
                for other in others
            )
            planes.append((weight[:, None] * u).T @ v)
        histograms.append(torch.stack(planes))
    stacked = torch.stack(histograms)
    return stacked / (stacked.sum(dim=(1, 2, 3), keepdim=True) + EPS)


def authors_formulation():
    stack, ours = ExitStack(), data.as_batch
    stack.enter_context(patch.object(ModulatedConv, "forward", grouped_convolution))
    stack.enter_context(patch.object(histogram_loss, "histogram_feature", histogram_by_planes))
    stack.enter_context(patch.object(data, "as_batch", lambda *given: ours(*given).contiguous()))
    return stack


def stepper(family, photos, overrides, channels_last=True):
    settings, processes = build_settings(FAMILIES[family].settings, overrides), Processes(torch.device("cpu"))
    torch.manual_seed(0)
    trainer, collection = FAMILIES[family].trainer(settings), Collection(photos)
    updater = Updater(
        (trainer.placed(processes.device) if channels_last else trainer).optimizers(), settings, processes
    )
    pictures = data.Pictures(data.Squares(collection, collection.names, settings), 0, processes)
    return lambda number: trainer.train_step(
        Step(number, pictures, updater, torch.Generator().manual_seed(number))
    )


def compare(family, photos, overrides):
    """Mean seconds over four steps, one of them with the gradient penalty, after one to warm up."""
    contenders = [
        (stepper(family, photos, overrides, form is nullcontext), form)
        for form in (nullcontext, authors_formulation)
    ]
    seconds, first_losses = [0.0, 0.0], []
    for number in range(1, 6):
        for index, (step, form) in enumerate(contenders):
            with form():
                start = time.perf_counter()
                losses = step(number)
                seconds[index] += (number > 1) * (time.perf_counter() - start) / 4
            first_losses += [losses] * (number == 1)
    torch.testing.assert_close(*first_losses, rtol=0.02, atol=0.02)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    overrides = {"size": options.size, "workers": 0, **dict(pair.split("=") for pair in options.set)}
    print("| step | huegen | authors' formulation | ratio |\n|---|---|---|---|")
    for family in ("histogan", "rehistogan"):
        ours, theirs = compare(family, options.photos, overrides)
        print(f"| {family} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
