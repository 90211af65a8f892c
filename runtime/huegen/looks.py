"""Looks: colour transforms that apply to a picture of any size, on the CPU or a GPU."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from huegen.arrays import Floats
from huegen.errors import require
from huegen.native.pictures import PictureJob

MAX_EXTENT = 256


class Look(ABC):
    @abstractmethod
    def _kernel(self) -> tuple[str, str, Floats, tuple[tuple[str, int], ...]]:
        """The kernel's name, its table's field name and values, and its other fields."""

    def apply(
        self,
        picture: Any,
        *,
        device: str | None = None,
        threads: int | None = None,
        stream: int | None = None,
    ) -> Any:
        """A Picture, or for a device array, a DeviceArray. By default it runs where the pixels are."""
        kind, name, table, fields = self._kernel()
        padded = np.zeros((*table.shape[:-1], 4), np.float32)
        padded[..., :3] = table
        return PictureJob(picture, device, threads, stream).apply(kind, name, padded, fields)


def _check(name: str, values: Floats, fits: bool, shape: str) -> None:
    require(
        fits
        and min(values.shape) > 0
        and max(values.shape) <= MAX_EXTENT
        and bool(np.isfinite(values).all()),
        f"{name} must be finite and of shape {shape}, at most {MAX_EXTENT} on a side; "
        f"got {list(values.shape)}.",
    )


@dataclass(frozen=True, eq=False)
class Lut(Look):
    """A 3D table over [0, 1], indexed [blue, green, red], interpolated tetrahedrally."""

    table: Floats

    def __post_init__(self) -> None:
        size = len(self.table)
        _check("a LUT", self.table, size >= 2 and self.table.shape == (size, size, size, 3), "[N, N, N, 3]")

    @classmethod
    def identity(cls, size: int = 2) -> "Lut":
        steps = np.linspace(0, 1, size, dtype=np.float32)
        return cls(np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], axis=-1))

    def scaled(self, strength: float) -> "Lut":
        identity = Lut.identity(len(self.table)).table
        return Lut(identity + np.float32(strength) * (self.table - identity))

    def _kernel(self) -> tuple[str, str, Floats, tuple[tuple[str, int], ...]]:
        return "ApplyLut", "table", self.table, (("size", len(self.table)),)


@dataclass(frozen=True, eq=False)
class BilateralGrid(Look):
    """An affine map [r g b 1] @ cells[row, column, luma] for each cell, interpolated trilinearly."""

    cells: Floats

    def __post_init__(self) -> None:
        _check("a grid", self.cells, self.cells.shape[3:] == (4, 3), "[rows, columns, levels, 4, 3]")

    def scaled(self, strength: float) -> "BilateralGrid":
        identity = np.eye(4, 3, dtype=np.float32)
        return BilateralGrid(identity + np.float32(strength) * (self.cells - identity))

    def _kernel(self) -> tuple[str, str, Floats, tuple[tuple[str, int], ...]]:
        return (
            "ApplyGrid",
            "cells",
            self.cells,
            tuple(zip(("rows", "columns", "levels"), self.cells.shape[:3], strict=True)),
        )
