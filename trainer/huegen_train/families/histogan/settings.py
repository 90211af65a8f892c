"""HistoGAN's settings. The defaults are the paper's."""

from dataclasses import dataclass, field

from huegen.errors import require
from huegen.histogram_config import HistogramConfig
from huegen_train.settings import RunSettings


@dataclass(frozen=True)
class ColourGANSettings(RunSettings):
    """What HistoGAN and ReHistoGAN have in common."""

    capacity: int = 16  # every layer's width is a multiple of it
    latent: int = 512
    mapping_layers: int = 8
    transparent: bool = False
    histogram: HistogramConfig = field(default_factory=HistogramConfig)
    batch: int = 2
    accumulate: int = 8
    learning_rate: float = 2e-4
    # A histogram sums to 1, so the layer that reads it starts and learns slowly unless it is scaled up.
    histogram_layer_gain: float = 1.0
    histogram_weight: float = 2.0
    adversarial_weight: float = 1.0
    gradient_penalty_weight: float = 10.0
    gradient_penalty_every: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.size >= 16 and self.size.bit_count() == 1, f"size must be 16, 32, 64, ...; got {self.size}."
        )
        require(self.mapping_layers >= 2, f"mapping_layers must be at least 2, got {self.mapping_layers}.")
        self.require_positive("capacity", "latent", "batch", "accumulate", "learning_rate")
        self.require_positive("histogram_layer_gain", "gradient_penalty_every")

    @property
    def channels(self) -> int:
        return 4 if self.transparent else 3

    @property
    def levels(self) -> int:
        """The number of resolutions from 4 pixels up to `size`."""
        return self.size.bit_length() - 2


@dataclass(frozen=True)
class HistoGANSettings(ColourGANSettings):
    mixing_probability: float = 0.9
    path_length_every: int = 32
    average_decay: float = 0.995
    average_every: int = 10
    average_after: int = 20_000  # until then the exported weights are the live ones

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("path_length_every", "average_every")


TINY = {
    "size": 32,
    "steps": 2000,
    "save_every": 250,
    "capacity": 4,
    "latent": 64,
    "mapping_layers": 3,
    "batch": 8,
    "accumulate": 1,
    "learning_rate": 2e-3,
    "histogram_layer_gain": 20.0,
    "histogram_weight": 16.0,
    "average_decay": 0.98,
    "average_every": 1,
    "average_after": 200,
}
