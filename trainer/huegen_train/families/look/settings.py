"""The look network's settings. The defaults are those of the bundled model."""

from dataclasses import dataclass

from huegen.errors import require
from huegen.grading.basis import TERMS
from huegen_train.settings import RunSettings


@dataclass(frozen=True)
class LookSettings(RunSettings):
    size: int = 192
    steps: int = 8000
    width: int = 320
    layers: int = 4  # hidden ones
    terms: int = 160  # the slowest of the basis; the rest are left to refinement
    batch: int = 48  # pictures
    targets: int = 8  # of the batch's others, for each picture
    learning_rate: float = 1e-3
    decay_steps: int = 8000  # over which the learning rate falls to a hundredth

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("width", "layers", "terms", "targets", "learning_rate", "decay_steps")
        require(self.terms <= TERMS, f"terms must be at most {TERMS}, got {self.terms}.")
        require(self.batch >= 2, f"batch must be at least 2, got {self.batch}.")


TINY = {"steps": 1000, "decay_steps": 1000, "save_every": 250, "width": 128, "layers": 3}
