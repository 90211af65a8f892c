"""What the scores need of a network that turns pictures into features."""

from typing import Any, Protocol

import torch
from torch import Tensor

from huegen.arrays import Array


class Extractor(Protocol):
    names: dict[str, str]  # of its scores, under "frechet", "kernel" and, if it has logits, "classes"
    protocol: dict[str, Any]
    device: torch.device

    def prepare(self, pixels: Array) -> Tensor:
        """From uint8 [H, W, 3] to the network's [3, size, size]."""

    def __call__(self, batch: Tensor) -> tuple[Tensor, Tensor | None]:
        """Features and logits."""
