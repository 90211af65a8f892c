"""ReHistoGAN's generator: an encoder and decoder in front of HistoGAN's last two blocks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from huegen_train.families.histogan.blocks import GeneratorBlock, HistogramMapping
from huegen_train.families.rehistogan.settings import ReHistoGANSettings
from huegen_train.layers import ModulatedConv, conv, lrelu, upsample
from huegen_train.network import Network, Signature


class EncoderBlock(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        outputs = 2 * inputs
        self.shortcut = conv(inputs, outputs, size=1)
        self.conv1, self.conv2 = conv(inputs, outputs), conv(outputs, outputs)
        self.downsample = conv(outputs, outputs, stride=2)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The block's features at full and at half resolution."""
        y = lrelu(F.instance_norm(self.conv1(x)))
        full = self.shortcut(x) + lrelu(F.instance_norm(self.conv2(y)))
        return full, self.downsample(full)


class DecoderBlock(nn.Module):
    def __init__(self, inputs: int, settings: ReHistoGANSettings) -> None:
        super().__init__()
        outputs = inputs // 2
        self.shortcut = conv(inputs, outputs, size=1)
        self.conv1 = conv(inputs, inputs)
        self.merge = conv(2 * inputs, outputs)
        self.conv2 = conv(outputs, outputs)
        self.restyle = ModulatedConv(inputs, inputs, settings.latent) if settings.internal_histogram else None

    def forward(self, x: Tensor, encoded: Tensor, w: Tensor | None) -> Tensor:
        if self.restyle is not None:
            encoded = self.restyle(encoded, w)
        merged = lrelu(self.merge(torch.cat([lrelu(self.conv1(x)), encoded], dim=1)))
        return upsample(lrelu(self.conv2(self.shortcut(x) + merged)))


class ReHistoGAN(Network):
    """The trunk is all that never sees the histogram, so one pass of it serves many targets."""

    def __init__(self, settings: ReHistoGANSettings) -> None:
        super().__init__()
        self.settings = settings
        c, depth = settings.capacity, settings.levels - 1
        self.from_rgb = conv(settings.channels, c)
        self.encoder = nn.ModuleList(EncoderBlock(c << i) for i in range(depth))
        self.decoder = nn.ModuleList(DecoderBlock(c << i, settings) for i in range(depth, 2, -1))
        self.to_features = conv(4 * c, 8 * c, size=1)
        self.histogram_mapping = HistogramMapping(settings)
        own_mapping = settings.skips and not settings.internal_histogram
        self.skip_mapping = HistogramMapping(settings) if own_mapping else None
        self.skips = nn.ModuleList(
            ModulatedConv(n, n, settings.latent) for n in (4 * c, 2 * c) if settings.skips
        )
        self.blocks = nn.ModuleList(GeneratorBlock(2 * n, n, settings) for n in (4 * c, 2 * c))

    def trunk(self, image: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The decoded features (or, if the decoder sees the histogram, its inputs), and the skips."""
        x, fulls, halves = self.from_rgb(image), [], []
        for block in self.encoder:
            full, x = block(x)
            fulls.append(full)
            halves.append(x)
        deepest_first = halves[:1:-1]
        features = deepest_first if self.settings.internal_histogram else [self._decode(deepest_first, None)]
        return features, fulls[1::-1] if self.settings.skips else []

    def _decode(self, encoded: Sequence[Tensor], w: Tensor | None) -> Tensor:
        x = encoded[0]
        for block, features in zip(self.decoder, encoded, strict=True):
            x = block(x, features, w)
        decoded: Tensor = self.to_features(x)
        return decoded

    def head(
        self, features: Sequence[Tensor], skips: Sequence[Tensor], histogram: Tensor, noise: Tensor
    ) -> Tensor:
        w = self.histogram_mapping(histogram)
        skip_style = w if self.skip_mapping is None else self.skip_mapping(histogram)
        x, rgb = self._decode(features, w) if self.settings.internal_histogram else features[0], None
        for i, block in enumerate(self.blocks):
            x, rgb = block(x, rgb, w, noise, self.skips[i](skips[i], skip_style) if skips else None)
        assert isinstance(rgb, Tensor)
        return rgb

    def boundaries(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        image, histogram, noise = inputs
        features, skips = self.trunk(image)
        return *features, *skips, self.head(features, skips, histogram, noise)

    def signature(self) -> Signature:
        settings = self.settings
        features = (
            [f"encoded{i}" for i in range(len(self.decoder))] if settings.internal_histogram else ["features"]
        )
        return Signature(
            task="recolor",
            size=settings.size,
            inputs={
                "image": ((settings.channels, settings.size, settings.size), "picture"),
                "histogram": (settings.histogram.shape, "histogram"),
                "noise": ((settings.size, settings.size), "uniform"),
            },
            stages={"trunk": (*features, *(f"skip{i}" for i in range(len(self.skips)))), "head": ("output",)},
            histogram=settings.histogram,
        )
