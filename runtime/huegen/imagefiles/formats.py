"""The formats, and what each can hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from huegen.errors import PictureError, require, require_choice


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    alpha: Literal["none", "on or off", "any"] = "none"
    bits: int = 8
    frames: Literal["one", "animation", "pages"] = "one"
    quality: int | None = None  # the default, if it is lossy
    has_profile: bool = True


FORMATS = (
    Format("JPEG", (".jpg", ".jpeg", ".jpe", ".jfif"), quality=95),
    Format("PNG", (".png", ".apng"), "any", 16, "animation"),
    Format("TIFF", (".tif", ".tiff"), "any", 32, "pages"),
    Format("WEBP", (".webp",), "any", frames="animation", quality=95),
    Format("AVIF", (".avif",), "any", frames="animation", quality=90),
    Format("HEIC", (".heic", ".heif", ".hif"), "any", 10, "pages", quality=80),
    Format("GIF", (".gif",), "on or off", frames="animation", has_profile=False),
    Format("MPO", (".mpo",), frames="pages", quality=95),
    Format("BMP", (".bmp",), has_profile=False),
    Format("PPM", (".ppm",), has_profile=False),
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
WRITABLE_SUFFIXES = tuple(_BY_SUFFIX)
RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos"),
    *(".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
)
PICTURE_SUFFIXES = (*WRITABLE_SUFFIXES, *RAW_SUFFIXES)


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _BY_SUFFIX:
        usual = ", ".join(format.suffixes[0] for format in FORMATS)
        raise PictureError(f"{path}: unknown picture format. End the name in one of {usual}.")
    return _BY_SUFFIX[path.suffix.lower()]


def require_quality(quality: int | None) -> None:
    require(quality is None or quality in range(1, 101), f"quality must be from 1 to 100, got {quality}.")


def format_named(name: str) -> Format:
    word = name.lower().lstrip(".")
    require_choice("format", word, [suffix[1:] for suffix in _BY_SUFFIX])
    return _BY_SUFFIX[f".{word}"]
