"""Targets: from pictures, histogram files, folders and arrays to histograms."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from huegen.arrays import Array, Floats
from huegen.errors import PictureError, require
from huegen.files import PathLike, atomic_path, cause, list_files
from huegen.histogram_config import HistogramConfig
from huegen.imagefiles import PICTURE_SUFFIXES
from huegen.native.pictures import PictureJob
from huegen.picture import PictureLike
from huegen.tasks import seeded

TargetLike = PictureLike | Sequence[PictureLike]
TARGET_SUFFIXES = (*PICTURE_SUFFIXES, ".npy")
MIXED = 5  # histograms in each automatic target


def target_histograms(to: TargetLike, config: HistogramConfig) -> Floats:
    """[targets, planes, bins, bins]."""
    return np.stack([histogram for _, histogram in named_targets(to, config)])


def named_targets(to: TargetLike, config: HistogramConfig) -> list[tuple[str, Floats]]:
    """Each target's histogram, with a short name for output files."""
    if isinstance(to, list | tuple):
        require(len(to) > 0, "the list of targets is empty. Give at least one.")
        return [target for item in to for target in named_targets(item, config)]
    label, stem = "the target", "target"
    if isinstance(to, str | os.PathLike):
        path = Path(to)
        label, stem = str(path), path.stem
        if path.is_dir():
            if not (files := list_files(path, TARGET_SUFFIXES)):
                raise PictureError(f"{path}: holds no pictures or .npy histograms. Choose another target.")
            return named_targets(files, config)
        if path.suffix.lower() == ".npy":
            to = _map_array(path)
    if isinstance(to, np.ndarray) and (isinstance(to, np.memmap) or _is_histogram(to, config)):
        found = _checked(label, to, config.shape)
    else:
        found = PictureJob(to, None, None, None, for_histogram=True).histogram(config)[None]
        if not found.any():
            raise PictureError(
                f"{label}: has no visible colour within the histogram's bounds. Choose another target."
            )
    return [(stem if len(found) == 1 else f"{stem}-{i}", histogram) for i, histogram in enumerate(found)]


def read_histograms(path: PathLike) -> Floats:
    """One histogram or a set from a .npy file, as [count, planes, bins, bins]."""
    stored = _map_array(Path(path))
    return _checked(str(path), stored, stored.shape[-3:] if stored.ndim >= 3 else (3, 64, 64))


def save_histograms(path: PathLike, histograms: Array) -> None:
    """In the HistoGAN release's layout: [1, planes, bins, bins], or [count, 1, planes, bins, bins]."""
    stack = _checked("the histograms", histograms, histograms.shape[-3:])
    with atomic_path(path) as draft, draft.open("wb") as file:
        np.save(file, stack if len(stack) == 1 else stack[:, None])


def mix_histograms(histograms: Floats, count: int, seed: int = 0) -> Floats:
    """Targets for automatic recolouring: random convex mixes of a few of a set."""
    require(count >= 1, f"the number of automatic targets must be at least 1, got {count}.")
    mixes = []
    for index in range(count):
        rng = seeded(seed, index)
        chosen = rng.choice(len(histograms), min(MIXED, len(histograms)), replace=False)
        mixes.append(np.tensordot(rng.dirichlet(np.ones(len(chosen))), histograms[chosen], 1))
    return np.array(mixes, np.float32)


def hellinger(first: Array, second: Array) -> float:
    return float(np.sqrt(np.sum((np.sqrt(first) - np.sqrt(second)) ** 2) / 2))


def _is_histogram(array: Array, config: HistogramConfig) -> bool:
    """Pictures have at most four channels on their last axis."""
    if array.ndim != 3:
        return array.ndim > 3
    return array.dtype.kind == "f" and (array.shape == config.shape or array.shape[2] > 4)


def _map_array(path: Path) -> "np.memmap[Any, Any]":
    """Mapped, so that a file of the wrong shape is refused before it is read."""
    try:
        mapped: np.memmap[Any, Any] = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise PictureError(
            f"{path}: cannot be read ({cause(error)}). Make it with gen-run histogram."
        ) from error
    return mapped


def _checked(label: str, array: Array, shape: tuple[int, ...]) -> Floats:
    if array.shape[-3:] != shape or array.ndim < 3 or array.size == 0 or array.dtype.kind not in "fiu":
        raise PictureError(
            f"{label}: a histogram of shape {list(array.shape)} and type {array.dtype} does not fit; "
            f"it must be numbers of shape {list(shape)}. Make it with gen-run histogram --model."
        )
    stack = np.array(array, np.float32).reshape(-1, *shape)
    totals = stack.sum(axis=(1, 2, 3), keepdims=True)
    if not (np.isfinite(totals).all() and (totals > 0).all() and (stack >= 0).all()):
        raise PictureError(f"{label}: a histogram must be finite, not negative and not empty. Make it again.")
    normalised: Floats = np.where(abs(totals - 1) < 1e-3, stack, stack / totals)  # counts are welcome too
    return normalised
