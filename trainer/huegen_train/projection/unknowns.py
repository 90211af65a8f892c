"""The tensors that projection optimises, and how they enter a HistoGAN."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from huegen_train.families.histogan.network import HistoGAN
from huegen_train.layers import ModulatedConv, Noise
from huegen_train.projection.settings import ProjectionSettings

# A share of the rate. At the full rate, maps swamp the features, and another histogram gives only speckle.
MAP_RATE = 0.01


class Unknowns:
    """Styles and noise maps are offsets to what their layers give, and start at zero."""

    def __init__(self, network: HistoGAN, settings: ProjectionSettings) -> None:
        self.network, self.settings = network, settings
        device, size = network.constant.device, network.settings.size
        rng = torch.Generator().manual_seed(settings.seed)
        self.first_noise = torch.rand(1, size, size, generator=rng).to(device)
        self.noise = self.first_noise.clone()
        self.z = (
            torch.randn(network.settings.latent, generator=rng).repeat(network.trunk_blocks, 1).to(device)
        )
        self.mean_style = torch.tensor(network.signature().constants["mean_style"], device=device)
        # Both in the order that the layers run, which is the file's.
        self.offsets: dict[nn.Module, Tensor] = {}
        self.maps: dict[nn.Module, Tensor] = {}
        for index, block in enumerate(network.blocks):
            for layer in block.children():
                if isinstance(layer, ModulatedConv):
                    if settings.space == "styles" and index < network.trunk_blocks:
                        self.offsets[layer.to_style] = torch.zeros_like(layer.to_style.bias)
                elif isinstance(layer, Noise) and settings.noise == "maps":
                    self.maps[layer] = torch.zeros(len(layer.bias), 4 << index, 4 << index, device=device)
        styles = list(self.offsets.values()) or [self.z]
        noises = [self.noise] if settings.noise == "image" else list(self.maps.values())
        self.groups: list[dict[str, Any]] = [
            {"params": [tensor.requires_grad_() for tensor in tensors], "share": share}
            for tensors, share in ((styles, 1), (noises, MAP_RATE if self.maps else 1))
            if tensors
        ]

    def styles(self) -> Tensor:
        """[early blocks, latent]."""
        return self.mean_style.expand_as(self.z) if self.offsets else self.network.mapping(self.z)

    def draw(self, histogram: Tensor) -> Tensor:
        with self.applied():
            return self.network.head(
                *self.network.trunk(self.styles()[None], self.noise), histogram, self.noise
            )

    def penalty(self) -> Tensor:
        """On means: of each z or style offset, and of the noise's change."""
        styles = list(self.offsets.values() or self.z)
        noises = list(self.maps.values()) or [self.noise - self.first_noise]
        settings = self.settings
        return settings.style_penalty * _squared_mean(styles) + settings.noise_penalty * _squared_mean(noises)

    @contextmanager
    def applied(self) -> Iterator[None]:
        added = self.offsets | self.maps
        with ExitStack() as hooks:
            for layer in added:
                hooks.enter_context(layer.register_forward_hook(lambda layer, _, y: y + added[layer]))
            yield


def _squared_mean(tensors: Sequence[Tensor]) -> Tensor:
    return torch.stack([tensor.mean() for tensor in tensors]).square().mean()
