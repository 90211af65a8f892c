"""The one way that pictures come in and go out."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike
from PIL import Image

from huegen import imagefiles
from huegen.arrays import Array, Floats, to_depth, to_floats
from huegen.errors import PictureError
from huegen.files import PathLike
from huegen.profiles import convert_colours


@dataclass(frozen=True, eq=False, repr=False)
class Picture:
    """Upright RGB or RGBA pixels, [H, W, C], with the ICC profile that they are in (None: sRGB)."""

    pixels: Array
    profile: bytes | None = None

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    def __repr__(self) -> str:
        return f"Picture({self.width}x{self.height}, {self.pixels.shape[2]} channels, {self.pixels.dtype})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.pixels, dtype) if copy else np.asarray(self.pixels, dtype)

    def save(self, path: PathLike) -> None:
        """Write the picture atomically, in the format that the suffix names."""
        imagefiles.encode(Path(path), self.pixels, self.profile)

    def to_pil(self) -> Image.Image:
        """The picture in 8 bits, which is all that Pillow holds in colour."""
        image = Image.fromarray(to_depth(self.pixels, np.uint8))
        if self.profile:
            image.info["icc_profile"] = self.profile
        return image

    def resized(self, height: int, width: int) -> Floats:
        """An antialiased copy as floats, in the picture's own profile. Hidden colours do not bleed in."""
        size, resampling = (width, height), Image.Resampling.BILINEAR
        if self.pixels.dtype == np.uint8 or self.pixels.shape[2] == 4:
            return to_floats(np.asarray(self.to_pil().resize(size, resampling, reducing_gap=3)))
        planes = (Image.fromarray(to_floats(plane)) for plane in self.pixels.transpose(2, 0, 1))
        return np.stack([np.asarray(plane.resize(size, resampling, reducing_gap=3)) for plane in planes], 2)

    def to_srgb(self) -> "Picture":
        if self.profile is None:
            return self
        rgb = to_depth(convert_colours(self.pixels[..., :3], self.profile, None), self.pixels.dtype)
        return Picture(np.concatenate([rgb, self.pixels[..., 3:]], axis=2))


PictureLike = PathLike | bytes | Image.Image | Picture | Array


def as_picture(source: PictureLike, *, whole: bool = True) -> Picture:
    """Read any accepted form of picture. Without `whole`, a file's first frame in 8 bits will do."""
    if isinstance(source, Picture):
        return source
    if isinstance(source, np.ndarray):
        return Picture(_checked(source))
    if isinstance(source, str | os.PathLike):
        return Picture(*imagefiles.decode(Path(source), os.fspath(source), whole))
    if isinstance(source, bytes | Image.Image):
        return Picture(*imagefiles.decode(source, "the given picture", whole))
    raise PictureError(
        f"a {type(source).__name__} is not a picture. Pass a path, bytes, a Pillow image or a NumPy array."
    )


def _checked(pixels: Array) -> Array:
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.size == 0:
        raise PictureError(
            f"an array of shape {pixels.shape} is not a picture. "
            "Pass [height, width, channels], with the 1 to 4 channels last."
        )
    if pixels.dtype.kind == "f":
        low, high = pixels.min(), pixels.max()
        # Resampling overshoots a little; a picture in [0, 255] or [-1, 1] lies far outside.
        if not (low >= -0.25 and high <= 1.25):
            raise PictureError(f"a float picture must lie in [0, 1], but spans [{low}, {high}]. Rescale it.")
    elif pixels.dtype not in (np.uint8, np.uint16):
        raise PictureError(f"a picture of {pixels.dtype} is ambiguous. Convert it to uint8, uint16 or float.")
    return pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]] if pixels.shape[2] < 3 else pixels
