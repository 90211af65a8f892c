"""Options that several of gen-run's commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelOption = Annotated[Path, Option("--model", "-m", help="A model from gen-export.")]
PhotosArgument = Annotated[list[Path], Argument(metavar="PHOTO...", help="Photos, or folders of them.")]
ResultsOption = Annotated[Path, Option("--out", "-o", help="A file for one result, or a folder.")]
TARGET_HELP = (
    "A picture, a .npy histogram, a .gpl or .hex palette, a folder of them, "
    'colours such as "#2e3440,#88c0d0", or auto.'
)
StrengthOption = Annotated[float, Option(help="0 leaves the photo as it is; up to 2.")]
MaskOption = Annotated[
    Path | None, Option(help="A picture of the photo's size. Only its white part changes.")
]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace outputs that exist.")]
SeedOption = Annotated[int, Option(help="The same seed gives the same result.")]
DeviceOption = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
BackendOption = Annotated[str, Option(help="auto, native, tensorrt or onnxruntime.")]
PrecisionOption = Annotated[str, Option(help="auto, fp32, fp16 (GPU) or bf16 (CPU).")]
ThreadsOption = Annotated[int | None, Option(help="By default, the CPUs that this process may use.")]
