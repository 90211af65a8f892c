"""Training the look network on the runtime's own objective, whose kernel supplies the gradient."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

import huegen
from huegen.arrays import Floats
from huegen.grading.features import photo_features, target_features
from huegen.grading.objective import TRAINING, Goal, Objective, padded_coefficients
from huegen.grading.skin import skin_share
from huegen.sampling import sample_pairs, within_bounds
from huegen_train.data import Pictures
from huegen_train.families.look.network import LookNetwork
from huegen_train.families.look.settings import LookSettings
from huegen_train.families.look.variants import varied
from huegen_train.family import Trainer

PAIRS = 256  # a noisy gradient will do, since a batch averages many
WARM_UP_STEPS = 100


class LookTrainer(Trainer):
    def __init__(self, settings: LookSettings) -> None:
        super().__init__()
        self.settings = settings
        self.network = LookNetwork(settings)

    def optimizers(self) -> dict[str, Optimizer]:
        return {"network": torch.optim.AdamW(self.network.parameters(), betas=(0.9, 0.98), weight_decay=0.05)}

    def train_step(
        self, step: int, data: Pictures, optimizers: Mapping[str, Optimizer], rng: torch.Generator
    ) -> dict[str, Tensor]:
        settings, optimizer = self.settings, optimizers["network"]
        photos = data.draw(settings.batch, 3, rng).permute(0, 2, 3, 1).contiguous().cpu().numpy()
        variation = np.random.default_rng(int(torch.randint(1 << 62, (), generator=rng)))
        examples = [_Example(pixels, variation) for pixels in photos]
        pairs = [
            (photo, examples[(index + 1 + shift) % len(examples)])
            for index, photo in enumerate(examples)
            for shift in range(min(settings.targets, len(examples) - 1))
        ]
        histograms = np.stack([np.concatenate([target.as_target, photo.as_photo]) for photo, target in pairs])
        predicted = self.network(torch.from_numpy(histograms).to(data.device))
        results = [
            photo.objective(padded_coefficients(output), target.goal)
            for (photo, target), output in zip(pairs, predicted.numpy(force=True), strict=True)
        ]
        gradients = np.stack([gradient[:, : settings.terms] for _, gradient in results]) / len(pairs)

        optimizer.zero_grad()
        predicted.backward(torch.from_numpy(gradients).to(predicted).reshape(predicted.shape))
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        schedule = min((step + 1) / WARM_UP_STEPS, max(1 - step / settings.decay_steps, 0.01))
        optimizer.param_groups[0]["lr"] = settings.learning_rate * schedule
        optimizer.step()
        return {"look": torch.tensor([loss for loss, _ in results]).mean()}


class _Example:
    """A picture, ready to be a photo in some pairs and the target in others."""

    def __init__(self, pixels: Floats, rng: np.random.Generator) -> None:
        picture = varied(pixels, rng)
        pairs = within_bounds(sample_pairs(picture, 8 * PAIRS))
        fewer = pairs[:, ::8]
        self.objective, self.as_photo = Objective(fewer, skin_share(fewer), TRAINING), photo_features(pairs)
        histogram = huegen.histogram(pairs, max_size=8 * PAIRS, threads=1)
        self.goal, self.as_target = Goal(histogram), target_features(histogram)
