import itertools
import time
from pathlib import Path
from typing import Annotated

import typer

from huegen.backends import BACKENDS, PRECISIONS, WrongResultError
from huegen.errors import BackendError, HuegenError, SettingsError
from huegen.model import Model
from huegen.modelfile import read_model
from huegen.probe import check_probe, probe_inputs
from huegen.timing import call_milliseconds
from huegen_cli.commands import options

ROW = "{:<12} {:<7} {:<10} {:>8} {:>9} {:>11} {:>9}"


def bench(
    model: Annotated[Path, typer.Argument(help="A model from gen-export.")],
    batch: Annotated[int, typer.Option(min=1, max=256, help="Pictures in each call.")] = 1,
    seconds: Annotated[float, typer.Option(min=0, help="How long to time each row.")] = 2.0,
    device: options.DeviceOption = "auto",
    backend: options.BackendOption = "auto",
    precision: options.PrecisionOption = "auto",
    threads: options.ThreadsOption = None,
) -> None:
    """Time a model on each back end, device and precision that works here."""
    file, rows = read_model(model), 0
    refusals: list[HuegenError] = []
    for choice in itertools.product(
        ["cpu", "cuda"] if device == "auto" else [device],
        BACKENDS if backend == "auto" else [backend],
        PRECISIONS if precision == "auto" else [precision],
    ):
        start = time.perf_counter()
        try:
            loaded = Model(file, *choice, threads)
        except WrongResultError as error:
            typer.echo(f"left out: {error}", err=True)
            refusals.append(error)
            continue
        except (BackendError, SettingsError) as error:  # not installed, or no such combination
            refusals.append(error)
            continue
        loading = time.perf_counter() - start
        if not rows:
            typer.echo(
                ROW.format("back end", "device", "precision", "load ms", "call ms", "pictures/s", "probe dB")
            )
        each = call_milliseconds(loaded, batch, seconds)
        psnr = check_probe(file.metadata, loaded.run(probe_inputs(file.metadata))["output"]).psnr
        figures = f"{1000 * loading:.0f}", f"{each:.2f}", f"{1000 * batch / each:.1f}", f"{psnr:.0f}"
        typer.echo(ROW.format(loaded.backend, loaded.device, loaded.precision, *figures))
        rows += 1
        del loaded  # before the next is loaded
    if not rows:
        raise refusals[0]
