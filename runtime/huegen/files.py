"""Listing inputs, and writing outputs so that no partial file is ever seen."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from huegen.errors import FileError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a draft path. On success the draft, and any file written beside it, moves into place."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise FileError(f"{path}: is a folder or a device. Name a file to write.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".huegen-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            # The named file goes last: once it is there, so is everything that it refers to.
            for file in sorted(Path(folder).iterdir(), key=lambda file: file == draft):
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
                file.replace(path.with_name(file.name))
    except OSError as error:
        raise FileError(
            f"{path}: cannot be written ({error.strerror or error}). "
            "Choose a writable place with enough free space."
        ) from error


def list_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The visible files under a folder with one of the suffixes, in any letter case, sorted."""
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and file.is_file()
    )


def cause(error: BaseException) -> str:
    """An error's own words, without the path that OSError repeats."""
    words = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return words.strip().splitlines()[0].rstrip(".")
