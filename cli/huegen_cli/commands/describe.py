from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from huegen.modelfile import read_model


def info(model: Annotated[Path, typer.Argument(help="A model from gen-export.")]) -> None:
    """Check that a model is whole, and describe it."""
    file = read_model(model)
    metadata = file.metadata

    def tensors(names: tuple[str, ...]) -> str:
        return ", ".join(f"{name} {list(metadata.shapes[name])}" for name in names)

    rows = {
        "family": metadata.family,
        "task": metadata.task,
        "size": f"{metadata.size} px",
        "value range": "{:g} to {:g}".format(*metadata.value_range),
        "parameters": f"{sum(values.size for values in file.graph.weights.values()):,}",
        "inputs": tensors(metadata.span().inputs),
        **{
            f"stage {stage.name}": f"{', '.join(stage.inputs)} -> {tensors(stage.outputs)}"
            for stage in metadata.stages
        },
    }
    if metadata.histogram:
        settings = asdict(metadata.histogram) | {
            "intensity": metadata.histogram.weighted,
            "bounds": metadata.histogram.limits,
        }
        rows["histogram"] = ", ".join(f"{name} {value}" for name, value in settings.items())
    for name, value in (rows | {"format": metadata.format, "checksum": metadata.checksum}).items():
        typer.echo(f"{name:<14} {value}")


def doctor() -> None:
    """Check this machine and test each back end on it."""
    from huegen.doctor import examine  # imports onnx

    healthy = True
    for finding in examine():
        typer.echo(f"{finding.state:<8} {finding.subject:<22} {finding.detail}")
        healthy &= finding.state != "problem"
    raise typer.Exit(0 if healthy else 1)
