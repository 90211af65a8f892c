"""ReHistoGAN's settings. The defaults are the paper's."""

from dataclasses import dataclass, field

from huegen.errors import require, require_choice
from huegen.histogram_config import HistogramConfig
from huegen_train.families.histogan.settings import ColourGANSettings


@dataclass(frozen=True)
class ReHistoGANSettings(ColourGANSettings):
    histogram: HistogramConfig = field(default_factory=lambda: HistogramConfig(resizing="sampling"))
    skips: bool = True  # from the first two encoder blocks to the generator blocks
    internal_histogram: bool = False  # the decoder sees the histogram too
    histogram_weight: float = 32.0
    adversarial_weight: float = 2.0
    reconstruction: str = "laplacian"
    reconstruction_weight: float = 1.5
    variance_weight: float = 0.15

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.size >= 32, f"size must be at least 32, got {self.size}.")
        require_choice("reconstruction", self.reconstruction, ("laplacian", "sobel", "l1"))


TINY = {
    "size": 64,
    "steps": 1500,
    "save_every": 250,
    "capacity": 4,
    "latent": 64,
    "mapping_layers": 3,
    "histogram.resizing": "interpolation",
    "batch": 4,
    "accumulate": 1,
    "learning_rate": 2e-3,
    "histogram_layer_gain": 20.0,
    "histogram_weight": 4.0,
    "adversarial_weight": 0.02,
    "reconstruction": "l1",
    "reconstruction_weight": 3.0,
}
