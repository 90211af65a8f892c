"""Deciding where results go, before any work is done."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from huegen.errors import FileError
from huegen.files import list_files
from huegen.imagefiles import PICTURE_SUFFIXES


def names_a_file(out: Path) -> bool:
    return bool(out.suffix) and not out.is_dir()


def expand_folders(
    paths: Iterable[Path], suffixes: Sequence[str] = PICTURE_SUFFIXES, skip: Path | None = None
) -> list[tuple[Path, Path]]:
    """Each file, with its name relative to the folder that it was found in. `skip` is an output folder."""
    found = []
    for path in paths:
        if not path.is_dir():
            found.append((path, Path(path.name)))
            continue
        files = list_files(path, suffixes)
        if skip and path.resolve() in skip.resolve().parents:
            files = [file for file in files if skip.resolve() not in file.resolve().parents]
        if not files:
            raise FileError(f"{path}: holds no files ending in {', '.join(suffixes)}. Choose another folder.")
        found += [(file, file.relative_to(path)) for file in files]
    return found


def claim(outputs: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse to replace an input, to write one file twice, or to replace anything unasked."""
    read = {_identity(path) for path in inputs if path.exists()}
    seen = set()
    for path in outputs:
        # Folded, because the results may be copied to a disk that ignores case.
        if (name := os.path.realpath(path).casefold()) in seen:
            raise FileError(f"{path}: two results would be written here. Rename one of their inputs.")
        seen.add(name)
        if path.exists() and _identity(path) in read:
            raise FileError(f"{path}: is one of the inputs. Choose another output.")
        if path.exists() and not overwrite:
            raise FileError(f"{path}: exists already. Pass --overwrite, or choose another output.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
