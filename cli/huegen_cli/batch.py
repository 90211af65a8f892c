"""Working through many photos: a bad one is named, and the rest go on."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import typer

from huegen.errors import PictureError, require
from huegen.imagefiles import WRITABLE_SUFFIXES, check_writable
from huegen.picture import Picture, as_picture
from huegen_cli.app import report_failure
from huegen_cli.outputs import names_a_file


def result_names(photo: Path, variants: Sequence[str]) -> list[Path]:
    """Relative to the output folder, for a photo relative to its own."""
    suffix = photo.suffix if photo.suffix.lower() in WRITABLE_SUFFIXES else ".png"
    endings = [""] if len(variants) == 1 else [f"-{variant}" for variant in variants]
    return [photo.with_name(photo.stem + ending + suffix) for ending in endings]


def plan_results(
    sources: Sequence[tuple[Path, Path]], variants: Sequence[str], out: Path
) -> list[tuple[Path, list[Path]]]:
    """Each photo, with where its variants go."""
    if not names_a_file(out):
        return [
            (photo, [out / name for name in result_names(relative, variants)]) for photo, relative in sources
        ]
    count = len(sources) * len(variants)
    require(count == 1, f"{out}: is one file, but there are {count} results. Give -o a folder.")
    check_writable(out)
    return [(sources[0][0], [out])]


class Reader:
    """Decodes each photo while the work before it goes on, starting at once."""

    def __init__(self, sources: Sequence[tuple[Path, Path]]) -> None:
        self._photos = (photo for photo, _ in sources)
        self._thread = ThreadPoolExecutor(1)
        self._ahead = self._thread.submit(as_picture, next(self._photos))

    def take(self) -> Picture:
        current, following = self._ahead, next(self._photos, None)
        if following:
            self._ahead = self._thread.submit(as_picture, following)
        else:
            self._thread.shutdown()
        return current.result()


def for_each_photo(
    reader: Reader, jobs: Sequence[tuple[Path, list[Path]]], work: Callable[[Picture, list[Path]], None]
) -> None:
    failures = 0
    for _, paths in jobs:
        try:
            work(reader.take(), paths)
        except PictureError as error:
            report_failure(error)
            failures += 1
    if failures:
        if len(jobs) > 1:
            typer.echo(f"{failures} of {len(jobs)} photos failed.", err=True)
        raise typer.Exit(1)
