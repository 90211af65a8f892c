"""What gen-run recolor writes for each photo."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import typer

from huegen.comparison import comparison
from huegen.controls import Controls
from huegen.errors import PictureError
from huegen.looks import Lut
from huegen.model import RECOLOURING, Model
from huegen.picture import Picture, as_picture
from huegen.sheets import labelled_sheet, thumbnail
from huegen.targets import Mixes


@dataclass
class Recolourer:
    model: Model
    names: Sequence[str]
    mixes: Mixes
    controls: Controls
    look_path: Path | None
    compare: bool
    shared: list[Lut] | None = None

    def share_looks(self, photos: list[Path]) -> None:
        self.shared = list(self.model.fit_looks(_readable(photos), self.mixes, self.controls))
        self._keep(self.shared[0])

    def write_results(self, photo: Picture, paths: list[Path]) -> None:
        for result, mix, path in zip(self._results(photo), self.mixes, paths, strict=True):
            _save(result, path)
            if self.compare:
                _save(
                    comparison(photo, mix, result, self.model.require_task(*RECOLOURING)),
                    comparison_path(path),
                )

    def write_sheet(self, photo: Picture, paths: list[Path]) -> None:
        _save(
            labelled_sheet(list(zip(self.names, map(thumbnail, self._results(photo)), strict=True))), paths[0]
        )

    def _results(self, photo: Picture) -> Iterator[Picture]:
        if self.shared:
            for look in self.shared:
                yield look.apply(photo, mask=self.controls.mask, threads=self.model.threads)
            return
        yield from self.model.recolor_mixes(photo, self.mixes, self.controls)
        if self.look_path:  # last, so that a photo which fails leaves no look behind
            self._keep(next(self.model.fit_looks([photo], self.mixes, self.controls)))

    def _keep(self, look: Lut) -> None:
        if self.look_path:
            look.save(self.look_path)
            typer.echo(self.look_path)
        if look.error is not None:
            typer.echo(
                f"The LUT differs from the model's own result by {look.error:.1f} levels of 255 (RMS)."
            )


def _readable(photos: list[Path]) -> Iterator[Picture]:
    """A bad photo is reported at its own turn, unless all are bad."""
    errors = []
    for photo in photos:
        try:
            yield as_picture(photo)
        except PictureError as error:
            errors.append(error)
    if len(errors) == len(photos):
        raise errors[0]


def comparison_path(result: Path) -> Path:
    return result.with_name(f"{result.stem}-compare.png")


def _save(picture: Picture, path: Path) -> None:
    picture.save(path)
    typer.echo(path)
