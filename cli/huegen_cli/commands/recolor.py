from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import huegen
from huegen.errors import require
from huegen.imagefiles import WRITABLE_SUFFIXES, check_writable
from huegen.targets import TARGET_SUFFIXES, mix_histograms, named_targets
from huegen_cli.app import report_failure
from huegen_cli.commands import options
from huegen_cli.outputs import claim, expand_folders, names_a_file


def recolor(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="Photos, or folders of them.")],
    to: options.TargetOption,
    out: Annotated[Path, typer.Option("--out", "-o", help="A file for one result, or a folder.")],
    model: options.ModelOption,
    strength: Annotated[float, typer.Option(help="0 leaves the photo as it is; up to 2.")] = 1.0,
    auto: Annotated[int | None, typer.Option(metavar="N", help="Use N random mixes of the targets.")] = None,
    transfer: Annotated[str, typer.Option(help="How to reach full size: grid, pyramid or mkl.")] = "grid",
    levels: Annotated[int, typer.Option(help="The pyramid's levels.")] = 6,
    swapped_levels: Annotated[int, typer.Option(help="Its coarsest levels, taken from the network.")] = 1,
    blend_levels: Annotated[bool, typer.Option("--blend-levels", help="Blend its other levels.")] = False,
    seed: options.SeedOption = 0,
    overwrite: options.OverwriteOption = False,
    device: options.DeviceOption = "auto",
    backend: options.BackendOption = "auto",
    precision: options.PrecisionOption = "auto",
    threads: options.ThreadsOption = None,
) -> None:
    """Give photos the colours of each target."""
    method = huegen.Transfer(transfer, levels, swapped_levels, blend_levels)
    loaded = huegen.load(model, device, backend, precision, threads)
    target_files = [file for file, _ in expand_folders(to, TARGET_SUFFIXES, skip=out)]
    names, found = zip(*named_targets(target_files, loaded.require_task("recolor")), strict=True)
    histograms = np.stack(found)
    if auto is not None:
        histograms, names = mix_histograms(histograms, auto, seed), tuple(f"auto-{i}" for i in range(auto))

    sources = expand_folders(photos, skip=out)
    if names_a_file(out):
        count = len(sources) * len(names)
        require(count == 1, f"{out}: is one file, but there are {count} results. Give -o a folder.")
        check_writable(out)
        jobs = [(sources[0][0], [out])]
    else:
        jobs = [
            (photo, [out / _result_name(relative, name, len(names)) for name in names])
            for photo, relative in sources
        ]
    claim(
        [path for _, paths in jobs for path in paths],
        [model, *target_files, *(photo for photo, _ in jobs)],
        overwrite,
    )

    failures = 0
    for photo, paths in jobs:
        try:
            results = loaded.recolor_each(photo, histograms, strength=strength, transfer=method, seed=seed)
            for result, path in zip(results, paths, strict=True):
                result.save(path)
                typer.echo(path)
        except huegen.PictureError as error:
            report_failure(error)
            failures += 1
    if failures:
        if len(jobs) > 1:
            typer.echo(f"{failures} of {len(jobs)} photos failed.", err=True)
        raise typer.Exit(1)


def _result_name(photo: Path, target: str, targets: int) -> Path:
    suffix = photo.suffix if photo.suffix.lower() in WRITABLE_SUFFIXES else ".png"
    return photo.with_name((photo.stem if targets == 1 else f"{photo.stem}-{target}") + suffix)
