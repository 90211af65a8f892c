"""Loading a model, and the tasks that it can do."""

from collections.abc import Iterator

from huegen.errors import ModelError, require
from huegen.files import PathLike
from huegen.histogram_config import HistogramConfig
from huegen.modelfile import read_model
from huegen.network import Network
from huegen.picture import Picture, PictureLike, as_picture
from huegen.targets import TargetLike, target_histograms
from huegen.tasks import generate, recolor
from huegen.tasks.generate import Latents
from huegen.transfer import Transfer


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
        self,
        photo: PictureLike,
        to: TargetLike,
        *,
        strength: float = 1.0,
        transfer: Transfer | str = "grid",
        seed: int = 0,
    ) -> Picture:
        """Give a photo the target's colours, at its own size, depth and alpha."""
        histograms = target_histograms(to, self.require_task("recolor"))
        require(len(histograms) == 1, f"recolor takes one target, got {len(histograms)}. Use recolor_each.")
        return next(self.recolor_each(photo, histograms, strength=strength, transfer=transfer, seed=seed))

    def recolor_each(
        self,
        photo: PictureLike,
        to: TargetLike,
        *,
        strength: float = 1.0,
        transfer: Transfer | str = "grid",
        seed: int = 0,
    ) -> Iterator[Picture]:
        """One result for each of several targets. What does not depend on the target runs once."""
        histograms = target_histograms(to, self.require_task("recolor"))
        require(0 <= strength <= 2, f"strength must be from 0 to 2, got {strength}.")
        method = Transfer(transfer) if isinstance(transfer, str) else transfer
        return recolor.recolor(self, as_picture(photo), histograms, method, strength, seed)

    def require_task(self, task: str) -> HistogramConfig:
        """The settings that targets for this task are computed with."""
        if self.metadata.task != task or self.metadata.histogram is None:
            raise ModelError(
                f"{self.path}: a {self.metadata.family} model cannot {task}. "
                f"Use {self.metadata.task}, or another model."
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
