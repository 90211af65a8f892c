"""Colour management. Networks and histograms see sRGB; a photo stays in its own profile."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageCms

from huegen.arrays import Array, Floats, to_depth, to_floats


@cache
def _srgb() -> ImageCms.ImageCmsProfile:
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))


def _open(profile: bytes | None) -> ImageCms.ImageCmsProfile:
    return ImageCms.ImageCmsProfile(io.BytesIO(profile)) if profile else _srgb()


def profile_space(profile: bytes) -> str:
    """The kind of pixels that a profile describes: RGB, CMYK or GRAY."""
    return _open(profile).profile.xcolor_space.strip()


def convert_image(image: Image.Image, source: bytes | None, target: bytes | None) -> Image.Image:
    """An 8-bit image as RGB in the target profile. None stands for sRGB."""
    intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
    return ImageCms.ImageCmsTransform(_open(source), _open(target), image.mode, "RGB", intent).apply(image)


def convert_colours(rgb: Array, source: bytes | None, target: bytes | None) -> Floats:
    """[H, W, 3] colours in the target profile, to 8-bit accuracy where the profiles differ."""
    if source != target:
        rgb = np.asarray(convert_image(Image.fromarray(to_depth(rgb, np.uint8)), source, target))
    return to_floats(rgb)
