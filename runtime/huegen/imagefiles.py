"""Decoding and encoding picture files."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from huegen.arrays import Array, to_depth
from huegen.errors import PictureError, import_extra
from huegen.files import atomic_path, cause
from huegen.profiles import convert_image, profile_space

# Pillow's other readers include some that start programs (EPS).
_READERS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "GIF", "BMP", "PPM")
_JPEG: dict[str, Any] = {"format": "JPEG", "quality": 95, "subsampling": 0}
_WRITERS: dict[str, dict[str, Any]] = {
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".png": {"format": "PNG", "compress_level": 1},
    ".tif": {"format": "TIFF"},
    ".tiff": {"format": "TIFF"},
    ".webp": {"format": "WEBP", "quality": 95},
    ".avif": {"format": "AVIF", "quality": 90},
}
WRITABLE_SUFFIXES = tuple(_WRITERS)
PICTURE_SUFFIXES = (*WRITABLE_SUFFIXES, ".gif", ".bmp", ".ppm", ".mpo")
MAX_PIXELS = 160_000_000
_BAND_PIXELS = 1 << 15

Decoded = tuple[Array, bytes | None]  # upright [H, W, 3 or 4] pixels, and their RGB profile


def decode(source: Path | bytes | Image.Image, name: str, whole: bool) -> Decoded:
    """Without `whole`, the first frame in 8 bits will do, as it does for a histogram."""
    try:
        if isinstance(source, Image.Image):
            return _pixels(ImageOps.exif_transpose(source))
        Image.preinit()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MAX_PIXELS is the limit
            image = _open(io.BytesIO(source) if isinstance(source, bytes) else source)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS // 10**6} million pixels")
            if whole and image.format != "MPO" and getattr(image, "is_animated", False):
                raise ValueError("it has several frames, and all but the first would be lost")
            if whole and _has_deep_colour(image):
                return _decode_deep(source if isinstance(source, bytes) else source.read_bytes(), image, name)
            ImageOps.exif_transpose(image, in_place=True)
            return _pixels(image)
    except UnidentifiedImageError as error:
        raise PictureError(f"{name}: is not a picture. Use one of {', '.join(_READERS)}.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, ImageCms.PyCMSError) as error:
        raise PictureError(
            f"{name}: cannot be read ({cause(error)}). Check the path, or save it again as JPEG or PNG."
        ) from error


def _open(source: Path | io.BytesIO) -> Image.Image:
    try:
        return Image.open(source, formats=_READERS[:2])
    except UnidentifiedImageError:
        Image.init()  # slow, so only for the rarer formats
        return Image.open(source, formats=[name for name in _READERS if name in Image.OPEN])


def _pixels(image: Image.Image) -> Decoded:
    profile = image.info.get("icc_profile") or None
    if image.mode[0] in "IF":
        grey = np.asarray(image)
        grey = grey.clip(0, 1) if image.mode == "F" else grey.clip(0, 65535).astype(np.uint16)
        return np.repeat(grey[..., None], 3, axis=2), None
    if profile and (space := profile_space(profile)) != "RGB":
        if (space, image.mode) in (("CMYK", "CMYK"), ("GRAY", "L")):
            image = convert_image(image, profile, None)
        profile = None
    mode = "RGBA" if image.has_transparency_data else "RGB"
    # In bands: all at once, Pillow would make two more copies of the whole picture.
    pixels, rows = (
        np.empty((image.height, image.width, len(mode)), np.uint8),
        max(1, _BAND_PIXELS // image.width),
    )
    for top in range(0, image.height, rows):
        pixels[top : top + rows] = np.asarray(
            image.crop((0, top, image.width, min(top + rows, image.height))).convert(mode)
        )
    return pixels, profile


def _has_deep_colour(image: Image.Image) -> bool:
    """Whether Pillow would drop the low 8 bits."""
    return image.mode in ("RGB", "RGBA") and any(";16" in str(tile[3]) for tile in getattr(image, "tile", ()))


def _swap_red_and_blue(pixels: Array) -> Array:
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _decode_deep(data: bytes, header: Image.Image, name: str) -> Decoded:
    opencv = import_extra("cv2", "16bit", f"{name}: reading 16-bit colour")
    pixels = opencv.imdecode(np.frombuffer(data, np.uint8), opencv.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixel data is damaged")
    # OpenCV turns TIFF files upright itself.
    orientation = 1 if header.format == "TIFF" else header.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    pixels = pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    profile = header.info.get("icc_profile")
    return _swap_red_and_blue(pixels), profile if profile and profile_space(profile) == "RGB" else None


def check_writable(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise PictureError(f"{path}: unknown picture format. End the name in one of {', '.join(_WRITERS)}.")


def encode(path: Path, pixels: Array, profile: bytes | None) -> None:
    check_writable(path)
    options = _WRITERS[path.suffix.lower()]
    if options is _JPEG and pixels.shape[2] == 4:
        if not (to_depth(pixels[..., 3], np.uint8) == 255).all():
            raise PictureError(f"{path}: JPEG cannot hold this picture's transparency. Save it as .png.")
        pixels = pixels[..., :3]
    with atomic_path(path) as draft:
        if pixels.dtype == np.uint16 and options["format"] in ("PNG", "TIFF"):
            draft.write_bytes(_encode_deep(path, pixels, profile))
            return
        try:
            tags: dict[str, Any] = {"icc_profile": profile} if profile else {}
            Image.fromarray(to_depth(pixels, np.uint8)).save(draft, **options, **tags)
        except (KeyError, ValueError) as error:
            raise PictureError(f"{path}: cannot be encoded ({cause(error)}). Save it as .png.") from error


def _encode_deep(path: Path, pixels: Array, profile: bytes | None) -> bytes:
    opencv = import_extra("cv2", "16bit", f"{path}: writing 16-bit colour")
    if profile and path.suffix.lower() != ".png":
        raise PictureError(f"{path}: a 16-bit TIFF would lose this picture's profile. Save it as .png.")
    tags = ([opencv.IMAGE_METADATA_ICCP], [np.frombuffer(profile, np.uint8)]) if profile else ([], [])
    return bytes(opencv.imencodeWithMetadata(path.suffix.lower(), _swap_red_and_blue(pixels), *tags)[1])
