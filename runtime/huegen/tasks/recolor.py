"""Recolouring a photo: predict small, apply at full size."""

from collections.abc import Iterator

import numpy as np

from huegen.arrays import Floats
from huegen.network import Network
from huegen.picture import Picture
from huegen.profiles import convert_colours
from huegen.tasks import seeded
from huegen.transfer import Prediction, Transfer


def recolor(
    network: Network, photo: Picture, histograms: Floats, transfer: Transfer, strength: float, seed: int
) -> Iterator[Picture]:
    shapes = network.metadata.shapes
    channels, height, width = shapes["image"]
    small = photo.resized(height, width)
    alpha = small[..., 3:] if small.shape[2] == 4 else np.ones_like(small[..., :1])
    srgb = convert_colours(small[..., :3], photo.profile, None)
    low, high = network.metadata.value_range
    image = low + (high - low) * np.concatenate([srgb, alpha], axis=2).transpose(2, 0, 1)[None, :channels]
    tensors = {"image": image, "noise": seeded(seed).random_sample((1, *shapes["noise"]))}
    first = None
    if len(histograms) > 1:  # the trunk never sees the histogram
        tensors, first = tensors | network.run(tensors, last="trunk"), "head"
    # Both ends go back to the photo's own profile the same way, so that what lies outside sRGB is kept.
    before, seen = small[..., :3], convert_colours(srgb, None, photo.profile)
    for histogram in histograms:
        output = network.run(tensors | {"histogram": histogram[None]}, first=first)["output"]
        after = convert_colours(network.pictures(output)[0, ..., :3].clip(0, 1), None, photo.profile)
        yield transfer.apply(photo, Prediction(before, after + (before - seen), alpha[..., 0]), strength)
