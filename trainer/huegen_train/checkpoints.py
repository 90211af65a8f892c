"""Our checkpoint format, and reading PyTorch files without running code from them."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from huegen.errors import ModelError
from huegen.files import atomic_path

FORMAT = 1
FILE_NAME = "checkpoint.pt"
_MARK = "huegen_checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    family: str
    settings: dict[str, Any]
    step: int
    trainer: dict[str, torch.Tensor]  # the exported network is under "network."
    optimizers: dict[str, Any]

    def save(self, path: Path) -> None:
        # Through a file object, so that a full disk is an OSError.
        with atomic_path(path) as draft, draft.open("wb") as file:
            torch.save({_MARK: FORMAT, **vars(self)}, file)


def read_torch_file(path: Path) -> Any:
    """Tensors and plain values only: a file that names any other class is refused."""
    if not path.is_file():
        raise ModelError(f"{path}: there is no such checkpoint. Check the path.")
    try:
        is_archive = zipfile.is_zipfile(path)
        if is_archive:
            with zipfile.ZipFile(path) as archive:  # torch.load does not check the CRCs
                if damaged := archive.testzip():
                    raise ValueError(damaged)
        return torch.load(path, map_location="cpu", weights_only=True, mmap=is_archive)
    except Exception as error:  # the unpickler raises whatever the bytes lead it to
        raise ModelError(
            f"{path}: is not a PyTorch file of plain tensors, or is truncated or damaged. "
            "Copy or download it again, or save the state dict alone."
        ) from error


def as_checkpoint(path: Path, contents: Any) -> Checkpoint | None:
    """None if the contents are not ours."""
    if not isinstance(contents, dict) or _MARK not in contents:
        return None
    if contents[_MARK] != FORMAT:
        raise ModelError(
            f"{path}: checkpoint format {contents[_MARK]} is newer than this huegen reads ({FORMAT}). "
            "Upgrade huegen."
        )
    try:
        return Checkpoint(**{key: value for key, value in contents.items() if key != _MARK})
    except TypeError as error:
        raise ModelError(f"{path}: is an incomplete checkpoint. Use another copy of it.") from error
