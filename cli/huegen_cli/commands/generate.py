from pathlib import Path
from typing import Annotated

import typer

import huegen
from huegen.backends.base import MAX_BATCH
from huegen.errors import require
from huegen.imagefiles.formats import format_of
from huegen.limits import PIXELS
from huegen.sheets import contact_sheet
from huegen.targets import read_targets
from huegen.tasks.generate import TRUNCATION
from huegen_cli.commands import options
from huegen_cli.outputs import claim, names_a_file
from huegen_cli.targets import expand_targets, target_files


def generate(
    model: options.ModelOption,
    to: Annotated[list[str], typer.Option(help=f"{options.TARGET_HELP} May be repeated.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A folder for single files, or a file for one sheet.")
    ],
    count: Annotated[
        int | None, typer.Option(min=1, help="Pictures for each target: 1, or all of --latents.")
    ] = None,
    seed: options.SeedOption = 0,
    truncation: Annotated[
        float, typer.Option(help="0 is the average picture; 1 is the full variety.")
    ] = TRUNCATION,
    latents: Annotated[Path | None, typer.Option(help="Draw the pictures of this file again.")] = None,
    save_latents: Annotated[
        Path | None, typer.Option(help="Keep the latents and noise in this .npz file.")
    ] = None,
    overwrite: options.OverwriteOption = False,
    device: options.DeviceOption = "auto",
    backend: options.BackendOption = "auto",
    precision: options.PrecisionOption = "auto",
    threads: options.ThreadsOption = None,
) -> None:
    """Draw pictures in the colours of each target."""
    loaded = huegen.load(model, device, backend, precision, threads)
    groups = expand_targets(to, out)
    targets = read_targets(groups, loaded.require_task("generate"))
    names = [target.name for target in targets]
    stored = None if latents is None else huegen.Latents.load(latents)[:count]
    if stored is not None:
        fits = all(getattr(stored, name).shape[1:] == loaded.metadata.shapes[name] for name in ("z", "noise"))
        require(fits, f"{latents}: was made by a model of another size. Use that model, or draw new latents.")
        require(
            len(stored) == (count or len(stored)),
            f"{latents}: holds only {len(stored)} pictures. Lower --count.",
        )
    total = (count or 1) if stored is None else len(stored)

    if is_sheet := names_a_file(out):
        format_of(out)
        pixels = total * len(names) * loaded.metadata.size**2
        require(pixels <= PIXELS.value, f"{out}: the sheet would be too large. Give -o a folder.")
        paths = [out]
    else:
        endings = [""] if len(names) == 1 else [f"-{name}" for name in names]
        paths = [out / f"{index:04}{ending}.png" for index in range(total) for ending in endings]
    claim(
        [*paths, *filter(None, [save_latents])],
        [model, *target_files(groups), *filter(None, [latents])],
        overwrite,
    )

    def part(start: int, length: int) -> huegen.Latents:
        return loaded.latents(length, seed, start) if stored is None else stored[start : start + length]

    pictures = (
        picture
        for start in range(0, total, MAX_BATCH)
        for picture in loaded.generate(
            targets, truncation=truncation, latents=part(start, min(MAX_BATCH, total - start))
        )
    )
    results = (
        [contact_sheet(list(pictures), len(names) if len(names) > 1 else None)] if is_sheet else pictures
    )
    for result, path in zip(results, paths, strict=True):
        result.save(path)
        typer.echo(path)
    if save_latents:
        part(0, total).save(save_latents)
        typer.echo(save_latents)
