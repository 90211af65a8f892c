"""From the paths on a command line to the files that they stand for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from huegen.errors import FileError
from huegen.files import walk


@dataclass(frozen=True)
class Input:
    path: Path
    name: Path  # relative to the folder that it was found in


@dataclass
class Found:
    inputs: list[Input] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)  # of kinds that were not asked for
    unreadable: list[FileError] = field(default_factory=list)  # folders


def find_inputs(paths: Iterable[Path], suffixes: Sequence[str], out: Path | None = None) -> Found:
    """An output folder inside one of the folders is not read."""
    found = Found()
    for path in paths:
        if not path.is_dir():
            found.inputs.append(Input(path, Path(path.name)))
            continue
        files, others = walk(path, suffixes, found.unreadable.append, out)
        if not files:
            raise FileError(
                f"{path}: holds no pictures, or other files that this reads. Choose another folder."
            )
        found.inputs += [Input(file, file.relative_to(path)) for file in files]
        found.others += others
    return found


def find_files(paths: Iterable[Path], suffixes: Sequence[str], out: Path | None = None) -> list[Path]:
    found = find_inputs(paths, suffixes, out)
    if found.unreadable:
        raise found.unreadable[0]
    return [each.path for each in found.inputs]
