"""The parts that HistoGAN and ReHistoGAN share."""

import math

import torch
from torch import Tensor, nn

from huegen_train.families.histogan.settings import ColourGANSettings
from huegen_train.layers import Mapping, ModulatedConv, Noise, lrelu, upsample


class HistogramMapping(Mapping):
    """A flattened histogram to a style vector."""

    def __init__(self, settings: ColourGANSettings) -> None:
        narrow = [settings.latent] * (settings.mapping_layers - 1)
        super().__init__([math.prod(settings.histogram.shape), 2 * settings.latent, *narrow])
        with torch.no_grad():
            self.first_weight.mul_(settings.histogram_layer_gain)

    @property
    def first_weight(self) -> Tensor:
        return self.get_parameter("layers.0.weight")


class GeneratorBlock(nn.Module):
    """Two modulated convolutions, and their contribution to the picture.

    The paper enlarges the picture at the end of a block. Doing so at the start of the next is the same
    sum, and keeps the tensor between stages a quarter of the size.
    """

    def __init__(self, inputs: int, outputs: int, settings: ColourGANSettings, enlarge: bool = True) -> None:
        super().__init__()
        self.enlarge = enlarge
        self.conv1, self.noise1 = ModulatedConv(inputs, outputs, settings.latent), Noise(outputs)
        self.conv2, self.noise2 = ModulatedConv(outputs, outputs, settings.latent), Noise(outputs)
        self.to_rgb = ModulatedConv(outputs, settings.channels, settings.latent, size=1, demodulate=False)
        # Start as a dim grey: the histogram loss has no gradient outside [0, 1].
        nn.init.normal_(self.to_rgb.weight, mean=0.5 / outputs, std=0.2 / outputs)

    def forward(
        self, x: Tensor, rgb: Tensor | None, w: Tensor, noise: Tensor, skip: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        x = lrelu(self.noise1(self.conv1(upsample(x) if self.enlarge else x, w), noise))
        if skip is not None:
            x = x + skip
        x = lrelu(self.noise2(self.conv2(x, w), noise))
        return x, self.to_rgb(x, w) if rgb is None else upsample(rgb) + self.to_rgb(x, w)
