"""HistoGAN's generator: StyleGAN2, with the last two blocks styled by the histogram."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from huegen_train.families.histogan.blocks import GeneratorBlock, HistogramMapping
from huegen_train.families.histogan.settings import HistoGANSettings
from huegen_train.layers import Mapping
from huegen_train.network import Network, Signature


class HistoGAN(Network):
    def __init__(self, settings: HistoGANSettings) -> None:
        super().__init__()
        self.settings = settings
        self.trunk_blocks = settings.levels - 2
        widths = [4 * settings.capacity, *(settings.capacity << i for i in range(settings.levels, 0, -1))]
        self.mapping = Mapping([settings.latent] * (settings.mapping_layers + 1))
        self.histogram_mapping = HistogramMapping(settings)
        self.constant = nn.Parameter(torch.randn(widths[0], 4, 4))
        self.blocks = nn.ModuleList(
            GeneratorBlock(*pair, settings, enlarge=i > 0) for i, pair in enumerate(pairwise(widths))
        )

    def styles(self, z: Tensor) -> Tensor:
        """[B, latent] to one style for each block of the trunk, [B, blocks, latent]."""
        w: Tensor = self.mapping(z)
        return w[:, None].expand(-1, self.trunk_blocks, -1)

    def trunk(self, styles: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        x, rgb = self.constant.expand(styles.shape[0], -1, -1, -1), None
        for i in range(self.trunk_blocks):
            x, rgb = self.blocks[i](x, rgb, styles[:, i], noise)
        assert rgb is not None
        return x, rgb

    def head(self, x: Tensor, rgb: Tensor, histogram: Tensor, noise: Tensor) -> Tensor:
        w = self.histogram_mapping(histogram)
        for i in (-2, -1):
            x, rgb = self.blocks[i](x, rgb, w, noise)
        return rgb

    def boundaries(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        z, histogram, noise = inputs
        styles = self.styles(z)
        x, rgb = self.trunk(styles, noise)
        return styles, x, rgb, self.head(x, rgb, histogram, noise)

    @torch.no_grad()
    def signature(self) -> Signature:
        settings = self.settings
        z = torch.randn(2000, settings.latent, generator=torch.Generator().manual_seed(0))
        return Signature(
            task="generate",
            size=settings.size,
            inputs={
                "z": ((settings.latent,), "normal"),
                "histogram": (settings.histogram.shape, "histogram"),
                "noise": ((settings.size, settings.size), "uniform"),
            },
            stages={"mapping": ("styles",), "trunk": ("features", "rgb"), "head": ("output",)},
            histogram=settings.histogram,
            constants={"mean_style": self.mapping(z.to(self.constant)).mean(0).tolist()},
        )
