"""The adversarial step that HistoGAN and ReHistoGAN share."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from huegen_train.data import Pictures
from huegen_train.diffgrad import DiffGrad
from huegen_train.families.histogan.blocks import Discriminator, HistogramMapping
from huegen_train.families.histogan.settings import ColourGANSettings
from huegen_train.family import Trainer
from huegen_train.histogram_loss import HistogramLoss

Losses = dict[str, Tensor]  # already weighted
BETAS = (0.5, 0.9)


class ColourGANTrainer(Trainer):
    def __init__(self, settings: ColourGANSettings) -> None:
        super().__init__()
        self.common = settings
        self.discriminator = Discriminator(settings)
        self.histogram_loss = HistogramLoss(targets="histograms", **asdict(settings.histogram))

    @abstractmethod
    def generator(self) -> nn.Module:
        """The network that the optimiser updates."""

    @abstractmethod
    def draw(
        self, targets: Tensor, data: Pictures, rng: torch.Generator, step: int | None
    ) -> tuple[Tensor, Losses]:
        """A batch of fakes and the family's own losses on it. For the discriminator, `step` is None."""

    def optimizers(self) -> dict[str, Optimizer]:
        rate = self.common.learning_rate
        fast = [
            part.first_weight for part in self.generator().modules() if isinstance(part, HistogramMapping)
        ]
        rest = [weight for weight in self.generator().parameters() if all(weight is not one for one in fast)]
        groups = [{"params": rest}, {"params": fast, "lr": rate * self.common.histogram_layer_gain}]
        return {
            "generator": DiffGrad(groups, rate, BETAS),
            "discriminator": DiffGrad(self.discriminator.parameters(), rate, BETAS),
        }

    def train_step(
        self, step: int, data: Pictures, optimizers: Mapping[str, Optimizer], rng: torch.Generator
    ) -> Losses:
        self.discriminator.requires_grad_(True)
        log = self._update(optimizers["discriminator"], lambda: self._discriminator_losses(step, data, rng))
        self.discriminator.requires_grad_(False)
        return log | self._update(optimizers["generator"], lambda: self._generator_losses(step, data, rng))

    def noise(self, data: Pictures, rng: torch.Generator) -> Tensor:
        return torch.rand(self.common.batch, self.common.size, self.common.size, generator=rng).to(
            data.device
        )

    def _update(self, optimizer: Optimizer, compute: Callable[[], Losses]) -> Losses:
        optimizer.zero_grad()
        means: Losses = defaultdict(lambda: torch.zeros(()))
        for _ in range(self.common.accumulate):
            losses = compute()
            (torch.stack(list(losses.values())).sum() / self.common.accumulate).backward()
            for name, loss in losses.items():
                means[name] = means[name] + loss.detach() / self.common.accumulate
        optimizer.step()
        return dict(means)

    def _targets(self, data: Pictures, rng: torch.Generator) -> Tensor:
        """Random convex mixes of two training pictures' histograms."""
        first, second = self.histogram_loss.histogram(data.draw(2 * self.common.batch, 3, rng)).chunk(2)
        return first.lerp(second, torch.rand(len(first), 1, 1, 1, generator=rng).to(data.device))

    def _discriminator_losses(self, step: int, data: Pictures, rng: torch.Generator) -> Losses:
        with torch.no_grad():
            fake, _ = self.draw(self._targets(data, rng), data, rng, None)
        penalise = step % self.common.gradient_penalty_every == 0
        real = data.draw(self.common.batch, self.common.channels, rng).requires_grad_(penalise)
        on_real = self.discriminator(real)
        losses = {"discriminator": (F.relu(1 + on_real) + F.relu(1 - self.discriminator(fake))).mean()}
        if penalise:
            (slope,) = torch.autograd.grad(on_real.sum(), real, create_graph=True)
            penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
            losses["gradient_penalty"] = self.common.gradient_penalty_weight * penalty
        return losses

    def _generator_losses(self, step: int, data: Pictures, rng: torch.Generator) -> Losses:
        targets = self._targets(data, rng)
        fake, losses = self.draw(targets, data, rng, step)
        return {
            "adversarial": self.common.adversarial_weight * self.discriminator(fake).mean(),
            "histogram": self.common.histogram_weight * self.histogram_loss(F.relu(fake), targets),
            **losses,
        }
