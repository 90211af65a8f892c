"""The seam between the training loop and a model family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic

import torch
from torch import Tensor, nn

from huegen_train.data import Pictures
from huegen_train.network import Network
from huegen_train.settings import S, Values

Weights = Mapping[str, Tensor]


class Trainer(nn.Module, ABC):
    """Owns a family's networks, optimisers and step. All its state is in modules, buffers and optimisers."""

    network: Network  # what gets exported

    @abstractmethod
    def optimizers(self) -> dict[str, torch.optim.Optimizer]:
        """Called once, after the trainer has moved to its device."""

    @abstractmethod
    def train_step(
        self, step: int, data: Pictures, optimizers: Mapping[str, torch.optim.Optimizer], rng: torch.Generator
    ) -> dict[str, Tensor]:
        """One update, with all randomness from `rng`. Returns the losses to log."""


@dataclass(frozen=True)
class Release:
    """The exportable network in a checkpoint of a system's original release."""

    settings: dict[str, Any]  # read off the tensors
    assumed: dict[str, Any]  # not recorded in the file: the release's defaults
    weights: Weights  # under our names


@dataclass(frozen=True)
class Family(Generic[S]):
    settings: type[S]  # its defaults are the preset "paper"
    tiny: Values
    network: Callable[[S], Network]
    trainer: Callable[[S], Trainer]
    read_release: Callable[[Weights], Release | None] = lambda _: None  # None: not this family's checkpoint
