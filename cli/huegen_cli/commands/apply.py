from pathlib import Path
from typing import Annotated

import typer

import huegen
from huegen.errors import require
from huegen_cli.batch import Reader, for_each_photo, plan_results
from huegen_cli.commands import options
from huegen_cli.outputs import claim, expand_folders


def apply(
    photos: options.PhotosArgument,
    look: Annotated[Path, typer.Option(help="A .cube file, from --save-look or from any other program.")],
    out: options.ResultsOption,
    blend: Annotated[Path | None, typer.Option(help="A second .cube file to blend with.")] = None,
    share: Annotated[float | None, typer.Option(help="The second look's share, from 0 to 1 (0.5).")] = None,
    strength: options.StrengthOption = 1.0,
    mask: options.MaskOption = None,
    overwrite: options.OverwriteOption = False,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "cpu",
    threads: options.ThreadsOption = None,
) -> None:
    """Apply a saved look to photos."""
    require(share is None or blend is not None, "--share needs a second look. Add --blend.")
    sources = expand_folders(photos, skip=out)
    reader, lut = Reader(sources), huegen.Lut.load(look)
    if blend:
        lut = lut.blend(huegen.Lut.load(blend), 0.5 if share is None else share)
    lut = lut.scaled(strength)
    jobs = plan_results(sources, [""], out)
    claim([paths[0] for _, paths in jobs], [*filter(None, [mask]), *(photo for photo, _ in jobs)], overwrite)

    def work(photo: huegen.Picture, paths: list[Path]) -> None:
        lut.apply(photo, mask=mask, device=device, threads=threads).save(paths[0])
        typer.echo(paths[0])

    for_each_photo(reader, jobs, work)
