from pathlib import Path
from typing import Annotated

import typer

from huegen.errors import HuegenError, import_extra, require, require_choice
from huegen_cli.app import report_failure
from huegen_cli.commands.options import OverwriteOption
from huegen_cli.outputs import claim


def dataset(
    source: Annotated[Path, typer.Argument(help="A folder or zip of pictures.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The zip to write.")],
    size: Annotated[int, typer.Option(min=1, max=8192, help="The squares' side, in pixels.")] = 256,
    format: Annotated[str, typer.Option(help="png, or jpg for a smaller zip.")] = "png",
    overwrite: OverwriteOption = False,
) -> None:
    """Crop and resize pictures into a zip, which training reads faster."""
    packing = import_extra("huegen_train.packing", "train", "gen-train")
    require(out.suffix.lower() == ".zip", f"{out}: a data set is a zip. End the name in .zip.")
    require_choice("--format", format, ("png", "jpg"))
    claim([out], [source], overwrite)
    problems: list[HuegenError] = []
    count = packing.pack(source, out, size, format, problems.append)
    for problem in problems:
        report_failure(problem)
    typer.echo(out)
    typer.echo(f"{count} pictures, and {len(problems)} left out as unreadable.", err=True)
    if problems:
        raise typer.Exit(1)
