"""Masks: which pixels a look may change, and how far."""

import os

import numpy as np

from huegen.arrays import Array, to_depth, to_floats
from huegen.errors import PictureError
from huegen.picture import Picture, PictureLike, as_picture

_BAND_PIXELS = 1 << 16


def as_mask(source: PictureLike, photo: Picture) -> Array:
    """[H, W] in uint8: white is inside. Transparent is outside; a mask of one colour counts by its alpha."""
    if isinstance(source, np.ndarray) and source.dtype == bool:
        source = source * np.uint8(255)
    if isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype == np.uint8:
        mask = source
    else:
        pixels = to_depth(as_picture(source, whole=False).pixels, np.uint8)
        mask = np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
        if pixels.shape[2] == 4 and (alpha := pixels[..., 3]).min() < 255:
            is_one_colour = mask.min(initial=255, where=alpha > 0) == mask.max(initial=0, where=alpha > 0)
            mask = alpha if is_one_colour else np.minimum(mask, alpha)
    if mask.shape != (photo.height, photo.width):
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the mask"
        raise PictureError(
            f"{name}: is {mask.shape[1]}x{mask.shape[0]}, but the photo is {photo.width}x{photo.height}. "
            "Give the mask the photo's size."
        )
    return mask * np.uint8(255) if mask.max() == 1 else mask  # as segmenters write them


def restore_outside(result: Picture, photo: Picture, mask: Array) -> None:
    """Put the photo's own samples back outside the mask, and blend along its soft edges."""
    rows = max(1, _BAND_PIXELS // photo.width)
    for top in range(0, photo.height, rows):
        share, before, after = (array[top : top + rows] for array in (mask, photo.pixels, result.pixels))
        if (soft := (share > 0) & (share < 255)).any():
            start = to_floats(before[soft, :3])
            blend = start + to_floats(share[soft, None]) * (to_floats(after[soft, :3]) - start)
            after[soft, :3] = to_depth(blend, after.dtype)
        for channel in range(3):
            np.copyto(after[..., channel], before[..., channel], where=share == 0)
