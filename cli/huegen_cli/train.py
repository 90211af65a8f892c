"""gen-train."""

from pathlib import Path
from typing import Annotated

import typer

from huegen.errors import import_extra
from huegen_cli.app import SetOption, new_app, parse_overrides, run_app

app = new_app("Train a model.")


@app.command(no_args_is_help=True)
def train(
    family: Annotated[str, typer.Argument(help="The model family, such as histogan or rehistogan.")],
    data: Annotated[Path, typer.Option(help="A folder of pictures.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The run folder. A run that is there resumes.")],
    steps: Annotated[int | None, typer.Option(help="The step to stop at.")] = None,
    size: Annotated[int | None, typer.Option(help="The pictures' side, in pixels.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same run.")] = None,
    preset: Annotated[str | None, typer.Option(help="paper (default), or tiny for minutes on a CPU.")] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    pairs: SetOption = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Train a model. Flags override the file of settings, which overrides the preset."""
    loop = import_extra("huegen_train.loop", "train", "gen-train")
    from huegen_train.settings import flatten, read_settings

    flags = {
        name: value
        for name, value in {"steps": steps, "size": size, "seed": seed}.items()
        if value is not None
    }
    overrides = flatten(read_settings(config) if config else {}) | parse_overrides(pairs) | flags
    typer.echo(loop.train(family, data, out, preset=preset, overrides=overrides, device=device))


def main() -> None:
    run_app(app)
