"""The discriminator of HistoGAN and ReHistoGAN."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from huegen_train.families.histogan.settings import ColourGANSettings
from huegen_train.layers import conv, lrelu

HEADS, HEAD_WIDTH = 8, 64
CODEBOOK_DECAY = 0.8


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, shrink: bool) -> None:
        super().__init__()
        self.shortcut = conv(inputs, outputs, size=1)
        self.conv1, self.conv2 = conv(inputs, outputs), conv(outputs, outputs)
        self.downsample = conv(outputs, outputs, stride=2) if shrink else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.downsample(self.shortcut(x) + lrelu(self.conv2(lrelu(self.conv1(x)))))
        return y


class Attention(nn.Module):
    """Residual attention at linear cost (Shen et al. 2021), behind a gain that starts at 0."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.to_inputs = nn.Conv2d(channels, 3 * HEADS * HEAD_WIDTH, 1)
        self.to_output = nn.Conv2d(HEADS * HEAD_WIDTH, channels, 1)
        self.gain = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = self.to_inputs(x).reshape(len(x), 3, HEADS, HEAD_WIDTH, -1).unbind(1)
        scale = HEAD_WIDTH**-0.25
        context = values @ (scale * keys).softmax(3).mT  # [B, heads, value, key]
        gathered = context @ (scale * queries).softmax(2)
        y: Tensor = x + self.gain * self.to_output(gathered.reshape(len(x), -1, *x.shape[2:]))
        return y


class Quantiser(nn.Module):
    """Feature quantisation (Zhao et al. 2020): features become the nearest of some running means."""

    sums: Tensor
    counts: Tensor

    def __init__(self, channels: int, codes: int) -> None:
        super().__init__()
        self.register_buffer("sums", torch.randn(codes, channels))
        self.register_buffer("counts", torch.ones(codes))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The quantised map, through which gradients pass straight, and its mean squared error."""
        with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
            features, codebook = x.movedim(1, 3).flatten(0, 2).float(), self.sums / self.counts[:, None]
            nearest = (codebook.square().sum(1) - 2 * features @ codebook.T).argmin(1)
            chosen = codebook[nearest].unflatten(0, (len(x), *x.shape[2:])).movedim(3, 1)
            if self.training:
                members = F.one_hot(nearest, len(codebook)).float()
                # A code that nothing chose keeps its place, instead of decaying into 0 / 0.
                rate = (1 - CODEBOOK_DECAY) * members.any(0)
                self.counts.lerp_(members.sum(0), rate)
                self.sums.lerp_(members.T @ features, rate[:, None])
        return x + (chosen.to(x.dtype) - x).detach(), F.mse_loss(x.float(), chosen)


class Discriminator(nn.Module):
    """Trained to be negative on real pictures, as in the release."""

    def __init__(self, settings: ColourGANSettings) -> None:
        super().__init__()
        widths = [settings.channels, *(settings.capacity << level for level in range(settings.levels + 1))]
        self.blocks = nn.ModuleList(
            Block(*pair, shrink=i < settings.levels) for i, pair in enumerate(pairwise(widths))
        )
        self.attention = nn.ModuleDict(
            {
                str(n): nn.Sequential(Attention(widths[n]), Attention(widths[n]))
                for n in settings.attention_layers
            }
        )
        self.quantisers = nn.ModuleDict(
            {str(n): Quantiser(widths[n], settings.codebook_size) for n in settings.quantised_layers}
        )
        self.to_logit = nn.Linear(2 * 2 * widths[-1], 1)
        nn.init.zeros_(self.to_logit.weight)  # each block doubles the variance, so random logits start huge

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each picture's logit, and the error of quantising."""
        error = x.new_zeros((), dtype=torch.float32)
        for number, block in enumerate(self.blocks, start=1):
            x = block(x)
            if str(number) in self.attention:
                x = self.attention[str(number)](x)
            if str(number) in self.quantisers:
                x, own = self.quantisers[str(number)](x)
                error = error + own
        return self.to_logit(x.flatten(1))[:, 0].float(), error
