"""Loading a model, and the tasks that it can do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from huegen.controls import Controls
from huegen.errors import ModelError
from huegen.files import PathLike
from huegen.histogram_config import HistogramConfig
from huegen.looks import Lut
from huegen.masks import as_mask
from huegen.modelfile import read_model
from huegen.network import Network
from huegen.picture import Picture, PictureLike, as_picture
from huegen.targets import Mixes, TargetLike, read_mix, read_targets, target_histograms
from huegen.tasks import generate, look, recolor
from huegen.tasks.generate import Latents

RECOLOURING = ("recolor", "look")  # the tasks of models that recolour photos


class Model(Network):
    """A loaded model. `backend`, `device` and `precision` say what is really in use."""

    def __repr__(self) -> str:
        use = f"{self.backend} on {self.device}, {self.precision}"
        return f"Model({str(self.path)!r}, {self.metadata.family}, {use})"

    def latents(self, count: int = 1, seed: int = 0, start: int = 0) -> Latents:
        """The random inputs of pictures `start` to `start + count - 1` of a seed."""
        self.require_task("generate")
        return Latents.draw(self.metadata.shapes, count, seed, start)

    def generate(
        self,
        to: TargetLike,
        count: int = 1,
        seed: int = 0,
        *,
        truncation: float = generate.TRUNCATION,
        latents: Latents | None = None,
    ) -> list[Picture]:
        """Draw `count` pictures, or those of `latents`. With several targets, each comes once for each."""
        histograms = target_histograms(to, self.require_task("generate"))
        chosen = self.latents(count, seed) if latents is None else latents
        return list(generate.draw(self, chosen, histograms, truncation))

    def recolor(
        self, photo: PictureLike, to: TargetLike, *, weights: Sequence[float] | None = None, **controls: Any
    ) -> Picture:
        """Give a photo the targets' mixed colours, at its own size, depth and alpha. See `Controls`."""
        mix = read_mix(to, self.require_task(*RECOLOURING), weights)
        return next(self.recolor_mixes(as_picture(photo), [mix], Controls(**controls)))

    def recolor_each(self, photo: PictureLike, to: TargetLike, **controls: Any) -> Iterator[Picture]:
        """One result for each of several targets. What does not depend on the target runs once."""
        mixes = [[target] for target in read_targets(to, self.require_task(*RECOLOURING))]
        return self.recolor_mixes(as_picture(photo), mixes, Controls(**controls))

    def fit_look(
        self,
        photos: PictureLike | Iterable[PictureLike],
        to: TargetLike,
        *,
        weights: Sequence[float] | None = None,
        **controls: Any,
    ) -> Lut:
        """One look for a photo or for several. A ReHistoGAN's is an imitation, and has an `error`."""
        mix = read_mix(to, self.require_task(*RECOLOURING), weights)
        several = isinstance(photos, Iterable) and not isinstance(photos, str | bytes | np.ndarray)
        return next(self.fit_looks(cast(Any, photos if several else [photos]), [mix], Controls(**controls)))

    def recolor_mixes(self, photo: Picture, mixes: Mixes, controls: Controls) -> Iterator[Picture]:
        if self.metadata.task != "look":
            return recolor.recolor(self, photo, mixes, controls)
        if controls.mask is not None:
            controls = replace(controls, mask=as_mask(controls.mask, photo))  # so that it is read once
        looks = self.fit_looks([photo], mixes, controls)
        return (found.apply(photo, mask=controls.mask, threads=self.threads) for found in looks)

    def fit_looks(self, photos: Iterable[PictureLike], mixes: Mixes, controls: Controls) -> Iterator[Lut]:
        """The photos are read one at a time."""
        task = look if self.metadata.task == "look" else recolor
        looks: Iterator[Lut] = task.fit_looks(self, map(as_picture, photos), mixes, controls)
        return looks

    def require_task(self, *tasks: str) -> HistogramConfig:
        """The settings that targets are computed with, if the model does one of these tasks."""
        if self.metadata.task not in tasks or self.metadata.histogram is None:
            own = RECOLOURING[0] if self.metadata.task in RECOLOURING else self.metadata.task
            raise ModelError(
                f"{self.path}: a {self.metadata.family} model cannot {tasks[0]}. Use {own}, or another model."
            )
        return self.metadata.histogram


def load(
    path: PathLike,
    device: str = "auto",
    backend: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
) -> Model:
    """Open a model from `gen-export`, on a back end that has just reproduced its probe."""
    return Model(read_model(path), device, backend, precision, threads)
