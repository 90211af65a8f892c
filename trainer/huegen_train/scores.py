"""Quick scores for watching a run. They need no pretrained network, and compare only within that run."""

import torch
from torch import Tensor
from torch.nn import functional as F

PATCH, PATCHES, DIRECTIONS = 5, 4096, 128
LEVELS = 3


def patch_distance(first: Tensor, second: Tensor, rng: torch.Generator) -> float:
    """The sliced Wasserstein distance of two sets' patches at several scales (after Karras et al. 2018)."""
    distances = []
    for level in range(LEVELS):
        side = max(2 * PATCH, first.shape[-1] >> 2 * level)
        directions = F.normalize(torch.randn(3 * PATCH**2, DIRECTIONS, generator=rng), dim=0).to(first.device)
        projected = [
            (_patches(F.adaptive_avg_pool2d(images[:, :3].clamp(0, 1), side), rng) @ directions)
            .sort(0)
            .values
            for images in (first, second)
        ]
        distances.append(float((projected[0] - projected[1]).abs().mean()))
    return sum(distances) / LEVELS


def _patches(images: Tensor, rng: torch.Generator) -> Tensor:
    """Less their own mean colour, which the histogram sets, and amplified to weigh about as that does."""
    windows = images.unfold(2, PATCH, 1).unfold(3, PATCH, 1)
    image, row, column = (torch.randint(windows.shape[axis], (PATCHES,), generator=rng) for axis in (0, 2, 3))
    patches = windows[image, :, row, column]
    return 10 * (patches - patches.mean(dim=(2, 3), keepdim=True)).flatten(1)
