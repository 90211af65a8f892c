"""The one interface that every back end has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from huegen.errors import BackendError
from huegen.gpu.arrays import AnyArray
from huegen.gpu.device import Gpu
from huegen.metadata import Stage

MAX_BATCH = 8  # larger batches run in parts, which bounds memory and the number of compiled shapes


class CannotServeError(BackendError):
    """This back end does not cover this graph or precision; another may."""


@dataclass(frozen=True)
class Options:
    cuda: int | None  # the GPU's index; None for the CPU
    precision: str
    threads: int | None


class Backend(Protocol):
    name: str
    gpu: Gpu | None

    def run(self, span: Stage, inputs: Mapping[str, AnyArray], outputs: Mapping[str, AnyArray]) -> None:
        """Fill the outputs. Arrays are checked, contiguous, in the span's order and within MAX_BATCH."""
