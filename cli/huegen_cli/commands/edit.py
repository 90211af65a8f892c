from pathlib import Path
from typing import Annotated

import typer

from huegen.errors import SettingsError, require
from huegen.tasks.generate import TRUNCATION
from huegen_cli.commands import options
from huegen_cli.inputs import Input
from huegen_cli.outputs import claim, plan_jobs, require_format


def edit(
    projection: Annotated[Path, typer.Argument(help="A file from gen-train project.")],
    model: options.ModelOption,
    out: options.ResultsOption,
    to: options.TargetsOption = None,
    weights: options.WeightsOption = None,
    each: options.EachOption = False,
    auto: options.AutoOption = None,
    redraw: Annotated[
        str | None, typer.Option(help="The blocks that get a random style, from 1, such as 4,5.")
    ] = None,
    truncation: Annotated[
        float, typer.Option(help="Of that style: 0 is the average, 1 the full variety.")
    ] = TRUNCATION,
    add_noise: Annotated[float, typer.Option(help="1 adds as much noise as the model draws with.")] = 0.0,
    seed: options.SeedOption = 0,
    photo: Annotated[
        Path | None, typer.Option(help="The projected photo: carry the change over to it, at its full size.")
    ] = None,
    transfer: Annotated[str | None, typer.Option(help="How: grid (default), pyramid or mkl.")] = None,
    levels: options.LevelsOption = 6,
    swapped_levels: options.SwappedLevelsOption = 1,
    blend_levels: options.BlendLevelsOption = False,
    strength: options.StrengthOption = 1.0,
    format: options.FormatOption = None,
    quality: options.QualityOption = None,
    keep_private: options.KeepPrivateOption = False,
    overwrite: options.OverwriteOption = False,
    device: options.DeviceOption = "auto",
    backend: options.BackendOption = "auto",
    precision: options.PrecisionOption = "auto",
    threads: options.ThreadsOption = None,
) -> None:
    """Change a projected photo's colours, styles or noise."""
    from huegen.projection import Edit, Projection
    from huegen.transfer import Transfer
    from huegen_cli.targets import expand_targets, named_mixes, target_files

    require_format(format)
    require(
        transfer == "pyramid"
        or Transfer("pyramid", levels, swapped_levels, blend_levels) == Transfer("pyramid"),
        "the levels are the pyramid's. Add --transfer pyramid.",
    )
    method = None if transfer is None else Transfer(transfer, levels, swapped_levels, blend_levels)
    changes = Edit(_blocks(redraw), truncation, add_noise, seed, photo, method, strength)
    opened = Projection(projection, model, device, backend, precision, threads)
    groups = expand_targets(to or [], out)
    has_targets = bool(groups) or weights is not None or each or auto is not None
    named = (
        named_mixes(groups, opened.histogram_config, weights, each, auto, seed) if has_targets else [("", [])]
    )
    names, mixes = zip(*named, strict=True)
    source = photo or projection
    (job,) = plan_jobs([Input(source, Path(source.name))], names, out, format)
    claim(job.outputs, [projection, model, source, *target_files(groups)], overwrite)
    for result, path in zip(opened.edit_mixes(mixes, changes), job.outputs, strict=True):
        result.save(path, quality=quality, keep_private=keep_private)
        typer.echo(path)


def _blocks(text: str | None) -> list[int]:
    try:
        return [] if text is None else [int(word) for word in text.split(",")]
    except ValueError as error:
        raise SettingsError(
            f"--redraw takes block numbers with commas between them, got {text!r}."
        ) from error
