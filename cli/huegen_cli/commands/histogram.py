from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import huegen
from huegen.errors import require
from huegen.histogram_config import HistogramConfig
from huegen.imagefiles.formats import format_of
from huegen.modelfile import read_model
from huegen.sheets import plot_histograms
from huegen.targets import TARGET_SUFFIXES, target_histograms
from huegen_cli.commands import options
from huegen_cli.inputs import find_files
from huegen_cli.outputs import claim

MAX_PLOTS = 256


def histogram(
    pictures: Annotated[
        list[Path], typer.Argument(metavar="PICTURE...", help="Pictures, .npy files or folders.")
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A .npy file: one histogram, or a set for several.")
    ],
    plot: Annotated[
        Path | None, typer.Option(help=f"Also draw them in this picture (the first {MAX_PLOTS}).")
    ] = None,
    model: Annotated[
        Path | None, typer.Option("--model", "-m", help="Start from this model's settings.")
    ] = None,
    space: Annotated[str | None, typer.Option(help="rgb-uv (default), rg-chroma or lab.")] = None,
    bins: Annotated[int | None, typer.Option(help="Along each axis (default 64).")] = None,
    kernel: Annotated[
        str | None, typer.Option(help="inverse-quadratic (default), rbf or thresholding.")
    ] = None,
    sigma: Annotated[float | None, typer.Option(help="The kernel's width (default 0.02).")] = None,
    max_size: Annotated[int | None, typer.Option(help="Larger pictures are shrunk (default 150).")] = None,
    resizing: Annotated[str | None, typer.Option(help="interpolation (default) or sampling.")] = None,
    intensity: Annotated[
        bool | None, typer.Option(help="Weigh pixels by brightness (default in rgb-uv).")
    ] = None,
    green_only: Annotated[
        bool | None, typer.Option("--green-only", help="Keep only rgb-uv's second plane.")
    ] = None,
    bounds: Annotated[tuple[float, float] | None, typer.Option(help="The first and last bin centre.")] = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Write the colour histogram of each picture."""
    given: dict[str, Any] = {
        "space": space,
        "bins": bins,
        "kernel": kernel,
        "sigma": sigma,
        "max_size": max_size,
        "resizing": resizing,
        "intensity": intensity,
        "green_only": green_only,
        "bounds": bounds,
    }
    base = (read_model(model).metadata.histogram if model else None) or HistogramConfig()
    config = replace(base, **{name: value for name, value in given.items() if value is not None})
    require(out.suffix.lower() == ".npy", f"{out}: histograms go in a .npy file. For a picture, use --plot.")
    if plot:
        format_of(plot)
    files = find_files(pictures, TARGET_SUFFIXES)
    claim(filter(None, [out, plot]), files, overwrite)
    histograms = target_histograms(files, config)
    if plot:
        plot_histograms(histograms[:MAX_PLOTS]).save(plot)
        typer.echo(plot)
    huegen.save_histograms(out, histograms)
    typer.echo(out)
