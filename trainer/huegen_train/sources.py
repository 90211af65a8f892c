"""From a run folder, our checkpoint or a release's, to a network with its trained weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from huegen.errors import ModelError, SettingsError
from huegen.files import cause
from huegen_train.checkpoints import as_checkpoint, checkpoints_in, read_torch_file
from huegen_train.families import FAMILIES
from huegen_train.family import Release
from huegen_train.network import Network
from huegen_train.settings import Values, build_settings


@dataclass(frozen=True)
class Trained:
    file: Path
    family: str
    network: Network
    assumed: dict[str, Any]  # settings that the file does not record, with the values now in use


def load_trained(source: Path, overrides: Values | None = None) -> Trained:
    """`overrides` may replace only what the file does not record."""
    file, name, found = read_source(source)
    overrides = overrides or {}
    if fixed := [key for key in overrides if key not in found.assumed]:
        free = ", ".join(found.assumed) or "none, since this checkpoint records everything"
        raise SettingsError(f"{file}: {fixed[0]} cannot be set. The settings that can: {free}.")
    family = FAMILIES[name]
    settings = build_settings(family.settings, found.settings, found.assumed, overrides)
    # On the meta device a parameter has no values, so one that the file lacks cannot stay random.
    with torch.device("meta"):
        network = family.network(settings)
    weights = {key: tensor.float().contiguous() for key, tensor in found.weights.items()}
    try:
        network.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:200]
        raise ModelError(f"{file}: is not a complete {name} network ({detail}). Use another copy.") from error
    if broken := [key for key, tensor in weights.items() if not tensor.isfinite().all()]:
        raise ModelError(
            f"{file}: {broken[0]} is not finite, so training diverged. Use an earlier checkpoint."
        )
    return Trained(file, name, network.eval().requires_grad_(False), {**found.assumed, **overrides})


def read_source(source: Path) -> tuple[Path, str, Release]:
    """The file, its family and its contents. Of a folder, the latest checkpoint."""
    files = (
        checkpoints_in(source) or checkpoints_in(source, r"model_(\d+)\.pt") if source.is_dir() else [source]
    )
    if not files:
        raise ModelError(f"{source}: holds no step-N.pt or model_N.pt. Name the checkpoint file itself.")
    return files[-1], *_recognise(files[-1], read_torch_file(files[-1]))


def _recognise(file: Path, contents: Any) -> tuple[str, Release]:
    if ours := as_checkpoint(file, contents):
        if ours.family not in FAMILIES:
            raise ModelError(f"{file}: this huegen has no family {ours.family}. Upgrade huegen.")
        weights = {
            key.removeprefix("network."): tensor
            for key, tensor in ours.trainer.items()
            if key.startswith("network.")
        }
        return ours.family, Release(ours.settings, {}, weights, ours.trainer)
    if isinstance(contents, dict) and all(
        isinstance(key, str) and isinstance(value, torch.Tensor) for key, value in contents.items()
    ):
        for name, family in FAMILIES.items():
            try:
                if release := family.read_release(contents):
                    return name, release
            except (LookupError, ValueError) as error:
                raise ModelError(
                    f"{file}: looks like a {name} checkpoint, but a tensor is missing or misshapen "
                    f"({cause(error)}). Download it again."
                ) from error
    raise ModelError(f"{file}: is not a checkpoint of huegen, or of a release that it reads. Check the path.")
