"""Training HistoGAN: style mixing, the path-length penalty and weight averaging."""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim import Optimizer

from huegen_train.data import Pictures
from huegen_train.families.histogan.adversarial import ColourGANTrainer, Losses
from huegen_train.families.histogan.network import HistoGAN
from huegen_train.families.histogan.settings import HistoGANSettings

PATH_LENGTH_DECAY = 0.99
PATH_LENGTH_STEP = 0.1  # in standard deviations of the styles


class HistoGANTrainer(ColourGANTrainer):
    mean_path_length: Tensor

    def __init__(self, settings: HistoGANSettings) -> None:
        super().__init__(settings)
        self.settings = settings
        self.live = HistoGAN(settings)
        self.network = copy.deepcopy(self.live).requires_grad_(False)  # the averaged copy
        self.register_buffer("mean_path_length", torch.zeros(()))

    def generator(self) -> HistoGAN:
        return self.live

    def train_step(
        self, step: int, data: Pictures, optimizers: Mapping[str, Optimizer], rng: torch.Generator
    ) -> Losses:
        losses = super().train_step(step, data, optimizers, rng)
        # Following the live weights at first means that an early export is never the initial network.
        warming_up = step <= self.settings.average_after
        if warming_up or step % self.settings.average_every == 0:
            for averaged, live in zip(self.network.parameters(), self.live.parameters(), strict=True):
                averaged.lerp_(live.detach(), 1.0 if warming_up else 1 - self.settings.average_decay)
        return losses

    def draw(
        self, targets: Tensor, data: Pictures, rng: torch.Generator, step: int | None
    ) -> tuple[Tensor, Losses]:
        styles, noise = self._mixed_styles(data.device, rng), self.noise(data, rng)

        def render(styles: Tensor) -> Tensor:
            return self.live.head(*self.live.trunk(styles, noise), targets, noise)

        fake = render(styles)
        if step is None or step % self.settings.path_length_every:
            return fake, {}
        nudge = torch.randn(styles.shape, generator=rng).to(styles) * styles.detach().std(0, correction=0)
        lengths = (render(styles + PATH_LENGTH_STEP * nudge) - fake).square().mean(dim=(1, 2, 3))
        self.mean_path_length.lerp_(lengths.detach().mean(), 1.0 if step == 0 else 1 - PATH_LENGTH_DECAY)
        return fake, {"path_length": (lengths - self.mean_path_length).square().mean()}

    def _mixed_styles(self, device: torch.device, rng: torch.Generator) -> Tensor:
        z = torch.randn(2 * self.settings.batch, self.settings.latent, generator=rng).to(device)
        first, second = self.live.styles(z).chunk(2)
        if torch.rand((), generator=rng) >= self.settings.mixing_probability:
            return first
        cut = int(torch.randint(self.live.trunk_blocks, (), generator=rng))
        return torch.cat([first[:, :cut], second[:, cut:]], dim=1)
