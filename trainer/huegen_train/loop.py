"""The one training loop. It owns data, logging and checkpoints, and knows no family by name."""

import copy
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import msgspec
import numpy as np
import torch
from tqdm import tqdm

from huegen.errors import BackendError, FileError, HuegenError, ModelError, SettingsError, require_choice
from huegen.files import cause
from huegen_train.checkpoints import FILE_NAME, Checkpoint, as_checkpoint, read_torch_file
from huegen_train.data import Pictures
from huegen_train.families import FAMILIES
from huegen_train.settings import RunSettings, Values, build_settings, flatten

_MAY_CHANGE_ON_RESUME = ("steps", "save_every")


class TrainingError(HuegenError):
    """Training diverged."""


def train(
    family_name: str,
    data: Path,
    run: Path,
    *,
    preset: str | None = None,
    overrides: Values | None = None,
    device: str = "auto",
) -> Path:
    """Train until the setting `steps`, resuming the run folder's checkpoint if there is one."""
    require_choice("the family", family_name, FAMILIES)
    family = FAMILIES[family_name]
    presets: dict[str, Values] = {"paper": {}, "tiny": family.tiny}
    require_choice("the preset", preset or "paper", presets)
    path = run / FILE_NAME
    saved = _saved_checkpoint(path, family_name)
    base = saved.settings if saved and preset is None else presets[preset or "paper"]
    settings = build_settings(family.settings, base, overrides or {})
    if saved:
        _require_same_settings(path, build_settings(family.settings, saved.settings), settings)
    pictures = Pictures(data, settings.size, _device(device), settings.hold_out_every)

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        trainer = family.trainer(settings).to(pictures.device)
    optimizers = trainer.optimizers()
    start = saved.step if saved else 0
    if saved:
        trainer.load_state_dict(saved.trainer)
        for name, optimizer in optimizers.items():
            # Copied, so that nothing maps the file that the next checkpoint replaces.
            optimizer.load_state_dict(copy.deepcopy(saved.optimizers[name]))
    del saved

    with _exclusive(run), tqdm(range(start, settings.steps), initial=start, total=settings.steps) as progress:
        records = []
        for step in progress:
            losses = trainer.train_step(step, pictures, optimizers, _generator(settings.seed, step))
            record = {name: loss.item() for name, loss in losses.items()}
            if diverged := [name for name, loss in record.items() if not math.isfinite(loss)]:
                raise TrainingError(
                    f"{run}: the {diverged[0]} loss is not finite at step {step + 1}. "
                    "Any earlier checkpoint is kept; start a new run with a lower learning_rate."
                )
            progress.set_postfix(record, refresh=False)
            records.append(json.dumps({"step": step + 1, **record}) + "\n")
            if (step + 1) % settings.save_every == 0 or step + 1 == settings.steps:
                states = {name: optimizer.state_dict() for name, optimizer in optimizers.items()}
                values = msgspec.to_builtins(settings)
                Checkpoint(family_name, values, step + 1, trainer.state_dict(), states).save(path)
                with (run / "losses.jsonl").open("a") as log:
                    log.writelines(records)
                records.clear()
    return path


def _generator(seed: int, step: int) -> torch.Generator:
    """A step's randomness depends on nothing else, so a resumed run repeats an unbroken one."""
    return torch.Generator().manual_seed(int(np.random.SeedSequence([seed, step]).generate_state(1)[0]))


def _saved_checkpoint(path: Path, family_name: str) -> Checkpoint | None:
    if not path.exists():
        return None
    saved = as_checkpoint(path, read_torch_file(path))
    if saved is None or saved.family != family_name:
        raise ModelError(f"{path}: is not a huegen checkpoint of {family_name}. Choose another --out.")
    return saved


def _require_same_settings(path: Path, before: RunSettings, now: RunSettings) -> None:
    old: dict[str, Any] = flatten(msgspec.to_builtins(before))
    changes = [
        f"{key} was {old[key]}, is now {value}"
        for key, value in flatten(msgspec.to_builtins(now)).items()
        if old[key] != value and key not in _MAY_CHANGE_ON_RESUME
    ]
    if changes:
        raise SettingsError(
            f"{path}: was trained with other settings ({'; '.join(changes)}). "
            "Restore them to resume, or choose another --out."
        )


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise BackendError(
            f"PyTorch cannot use the device {name} ({cause(error)}). Try --device cpu."
        ) from error


@contextmanager
def _exclusive(run: Path) -> Iterator[None]:
    try:
        run.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(run / ".lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise FileError(f"{run}: another training is writing here. Choose another --out.") from error
    except OSError as error:
        raise FileError(f"{run}: cannot be written ({cause(error)}). Choose another --out.") from error
    with held:
        yield
