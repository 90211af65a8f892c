"""Writing GIF. Pillow's own choice of palette would change colours even where they all fit."""

from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from huegen.arrays import Array
from huegen.imagefiles.base import Writing

_CLEAR = 255  # the transparent index
_RESTORE_BACKGROUND = 2


def write(file: BinaryIO, writing: Writing) -> None:
    first = writing.frames[0]
    has_holes = any((frame.pixels[..., 3:] == 0).any() for frame in writing.frames)
    image, *others = (_indexed(frame.pixels, has_holes) for frame in writing.frames)
    options: dict[str, Any] = {"transparency": _CLEAR, "disposal": _RESTORE_BACKGROUND} if has_holes else {}
    if others:
        durations = [10 * round((frame.duration or 0) / 10) for frame in writing.frames]
        options |= {"save_all": True, "append_images": others, "duration": durations}
    if others and first.tags.plays != 1:
        options["loop"] = max(0, first.tags.plays - 1)
    image.save(file, "GIF", optimize=False, **options)


def _indexed(pixels: Array, has_holes: bool) -> Image.Image:
    """Median cut is exact if the colours fit, and does not dither, which would flicker."""
    colours = pixels[..., :3].copy()
    holes = (pixels[..., 3:] == 0).any(axis=2)
    if not holes.all():
        colours[holes] = colours[np.unravel_index(holes.argmin(), holes.shape)]
    quantized = Image.fromarray(colours).quantize(_CLEAR if has_holes else 256, Image.Quantize.MEDIANCUT)
    image = Image.fromarray(np.where(holes, np.uint8(_CLEAR), np.asarray(quantized)))
    palette = np.zeros((256, 3), np.uint8)
    found = quantized.getpalette() or []
    palette.flat[: len(found)] = found
    if has_holes:  # Pillow tells frames apart by their colours, so the clear index needs one of its own
        used = set(map(tuple, palette[:_CLEAR].tolist()))
        palette[_CLEAR] = next((i, 0, 255) for i in range(256) if (i, 0, 255) not in used)
    image.putpalette(palette.tobytes())
    return image
