"""Evenly spread pixels of a picture, at a cost that hardly depends on its size."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from huegen.arrays import Array, Floats, to_floats
from huegen.errors import require
from huegen.picture import Picture
from huegen.profiles import convert_colours

# Multiples of these, modulo 1, are evenly spread and unrelated, and need no random generator.
_GOLDEN, _ROOT_TWO, _ROOT_THREE = 0.6180339887498949, 0.41421356237309515, 0.7320508075688772
_CANDIDATES = 1 << 16  # visible pixels to choose among, where not all are
SATURATION_LIMIT = 14.0  # the ratio of two channels that is safely within a default histogram's bounds


def sample_colours(picture: Picture, count: int, mask: Array | None = None) -> Floats:
    """[count, 3] in sRGB, or none if nothing is visible."""
    return _colours_at(picture, _positions(picture, mask, count))


def sample_pairs(picture: Picture, count: int, mask: Array | None = None) -> Floats:
    """[2, count, 3] in sRGB: pixels, and a neighbour of each, up to a tenth of the picture away."""
    here = _positions(picture, mask, count)
    index = np.arange(here.shape[1])
    # In a large picture, only distant neighbours differ enough to show what a look does to a gradient.
    distance = max(6, max(picture.height, picture.width) / 10 - 20) ** _fraction(index * _ROOT_TWO)
    angle = math.tau * _fraction(index * _ROOT_THREE)
    there = here + np.rint(distance * np.stack([np.sin(angle), np.cos(angle)])).astype(int)
    there = there.clip(0, [[picture.height - 1], [picture.width - 1]])
    there = np.where(_visibility(picture, mask, tuple(there)) > 0, there, here)
    return _colours_at(picture, np.concatenate([here, there], axis=1)).reshape(2, -1, 3)


def pooled(samples: Iterable[Floats], most: int) -> Floats:
    """Several photos' [kinds, count, 3] samples as one array of at most `most` each."""
    drawn = list(samples)
    require(bool(drawn), "the list of photos is empty. Give at least one.")
    pool = np.concatenate(drawn, axis=1)
    count = pool.shape[1]
    return pool[:, np.random.RandomState(0).choice(count, most, replace=False)] if count > most else pool


def within_bounds(colours: Floats) -> Floats:
    """The colours, a little less pure if a histogram would miss many of them, as it does pure red."""
    red, green, blue = np.moveaxis(colours, -1, 0)
    peak = np.maximum(np.maximum(red, green), blue)
    missed = peak[np.minimum(np.minimum(red, green), blue) < peak / math.exp(3)]
    if missed.sum() <= peak.sum() / 4:
        return colours
    lifted: Floats = np.maximum(colours, peak[..., None] / SATURATION_LIMIT)
    return lifted


def _fraction(values: Array) -> Array:
    result: Array = values - np.floor(values)
    return result


def _visibility(picture: Picture, mask: Array | None, where: Any) -> Array:
    alpha = (
        to_floats(picture.pixels[..., 3][where]) if picture.pixels.shape[2] == 4 else np.ones((), np.float32)
    )
    return alpha if mask is None else alpha * to_floats(mask[where])


def _positions(picture: Picture, mask: Array | None, count: int) -> Array:
    """[2, count] rows and columns, each pixel's chance in proportion to its alpha and mask."""
    index = np.arange(count)
    if mask is None and picture.pixels.shape[2] == 3:
        rows, columns = (index + 0.5) / count, _fraction(index * _GOLDEN)
        return np.stack([rows * picture.height, columns * picture.width]).astype(int)
    stride = max(1, math.isqrt(picture.height * picture.width // _CANDIDATES))
    while True:
        weights = _visibility(picture, mask, np.s_[::stride, ::stride])
        found = np.flatnonzero(weights)
        if stride == 1 or len(found) >= _CANDIDATES // 8:
            break
        stride //= 2
    if not len(found):
        return np.empty((2, 0), int)
    totals = np.cumsum(weights.ravel()[found], dtype=np.float64)
    chosen = found[np.searchsorted(totals, (index + _fraction(index * _GOLDEN)) / count * totals[-1])]
    return np.stack([stride * along for along in np.unravel_index(chosen, weights.shape)])


def _colours_at(picture: Picture, positions: Array) -> Floats:
    colours = picture.pixels[positions[0], positions[1], :3]
    srgb = convert_colours(colours[None], picture.profile if len(colours) else None, None)
    return srgb.reshape(-1, 3).clip(0, 1)
