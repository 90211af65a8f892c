"""From two histograms to the coefficients of a smooth LUT."""

import math

from torch import Tensor, nn

from huegen.grading import features
from huegen.grading.objective import HISTOGRAM
from huegen_train.families.look.settings import LookSettings
from huegen_train.layers import Mapping
from huegen_train.network import Network, Signature


class LookNetwork(Network):
    def __init__(self, settings: LookSettings) -> None:
        super().__init__()
        self.settings = settings
        self.hidden = Mapping([math.prod(features.SHAPE), *[settings.width] * settings.layers])
        self.to_coefficients = nn.Linear(settings.width, 3 * settings.terms)
        for parameter in self.to_coefficients.parameters():
            nn.init.zeros_(parameter)  # the look that changes nothing

    def signature(self) -> Signature:
        return Signature(
            task="look",
            size=self.settings.size,
            inputs={"histograms": (features.SHAPE, "uniform")},
            stages={"look": ("output",)},
            histogram=HISTOGRAM,
        )

    def boundaries(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        (histograms,) = inputs
        return (self.to_coefficients(self.hidden(histograms.flatten(1)))[:, None],)  # [B, 1, 3 * terms]
