"""Resizing and cropping pictures once, into a zip that training reads quickly."""

import zipfile
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from huegen.errors import PictureError
from huegen.files import atomic_path
from huegen.picture import Picture
from huegen_train.collection import Collection, square


def pack(source: Path, out: Path, size: int, format: str, on_bad: Callable[[PictureError], None]) -> int:
    """Centred squares in sRGB, without their tags, under their own names. Returns how many."""
    pictures, count = Collection(source), 0
    encoded = pictures.each(lambda picture: Picture(square(picture, size)).to_bytes(format))
    with atomic_path(out) as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            for name, result in tqdm(encoded, total=len(pictures.names), disable=None, leave=False):
                if isinstance(result, PictureError):
                    on_bad(result)
                    continue
                # The old suffix stays, or a.jpg and a.png would be one name. Without a date, the zip repeats.
                inside = f"{name}.{format}".encode(errors="backslashreplace").decode()
                archive.writestr(zipfile.ZipInfo(inside), result)
                count += 1
        if not count:
            raise PictureError(f"{source}: holds no picture that can be read. Choose another folder.")
    return count
