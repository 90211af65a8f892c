"""huegen on the CPU beside its peers, as a Markdown table.

    pip install '.[benchmarks]'
    python benchmarks/cpu.py PHOTO_12MP.jpg TARGET.jpg --variations

Without the two photos, the rows that need them are left out.
"""

import argparse
import os
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import cpu_networks
import cpu_pictures
import torch
from timing import print_header

from huegen.native.cpu import chosen_isa
from huegen.processes import thread_count

# ONNX Runtime has no such switch, so it keeps its wider vectors.
AVX2 = {
    "HUEGEN_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
VARIATIONS = {
    "capacity 18": (["--capacity", "18"], {}),
    "capacity 20": (["--capacity", "20"], {}),
    "128 px": (["--size", "128"], {}),
    "512 px": (["--size", "512"], {}),
    "one thread": (["--threads", "1"], {}),
    "AVX2": ([], AVX2),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="*")
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--capacity", type=int, default=16)
    parser.add_argument("--batch", type=int, nargs="*", default=[1, 8], help="none leaves the networks out")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    parser.add_argument(
        "--no-compile", action="store_true", help="leave out torch.compile, which takes minutes"
    )
    parser.add_argument("--variations", action="store_true", help=f"add {', '.join(VARIATIONS)}, at batch 1")
    parser.add_argument("--label", help=argparse.SUPPRESS)  # of a variation, which has a process of its own
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    if not options.label:
        peers = ", ".join(
            f"{name} {version(name)}" for name in ("torch", "onnxruntime", "openvino", "av", "opencolorio")
        )
        print(f"{platform.machine()}, {chosen_isa()}, {options.threads} threads; {peers}\n")
        print_header()
    for family in ("histogan", "rehistogan") if options.batch else ():
        cpu_networks.time_family(family, options)
    if options.label:
        return
    cpu_pictures.time_histogram(options.threads)
    cpu_pictures.time_loss()
    if options.photos:
        cpu_pictures.time_lut(*options.photos, options.threads)
        cpu_pictures.time_command(*options.photos)
    for label, (flags, environment) in VARIATIONS.items() if options.variations else ():
        if label != "AVX2" or chosen_isa() == "avx512":
            command = [sys.executable, __file__, "--label", label, "--batch", "1", "--no-compile", *flags]
            subprocess.run(command, env=os.environ | environment, check=True)


if __name__ == "__main__":
    main()
