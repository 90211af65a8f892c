"""Options that several of gen-run's commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

ModelOption = Annotated[Path, Option("--model", "-m", help="A model from gen-export.")]
TargetOption = Annotated[
    list[Path],
    Option("--to", help="A picture, a .npy histogram or set, or a folder of them; may be repeated."),
]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace outputs that exist.")]
SeedOption = Annotated[int, Option(help="The same seed gives the same result.")]
DeviceOption = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
BackendOption = Annotated[str, Option(help="auto, native, tensorrt or onnxruntime.")]
PrecisionOption = Annotated[str, Option(help="auto, fp32 or fp16.")]
ThreadsOption = Annotated[int | None, Option(help="By default, the CPUs that this process may use.")]
