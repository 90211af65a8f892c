"""How long faces take, and how steady the square is as a photo turns.

python benchmarks/faces.py TARGET.jpg
"""

import argparse
import cmath
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image
from timing import race

import huegen
from huegen.faces.finding import align, find_faces
from huegen.faces.yunet import load_yunet

PHOTO = Image.fromarray(skimage.data.astronaut())


def print_times(photo, target, folder):
    photo.save(path := folder / "photo.jpg", quality=95)

    def command(*words):
        line = ["gen-run", *words, path, "-o", folder / "out.jpg", "--overwrite"]
        return lambda _: subprocess.run(line, check=True, stdout=subprocess.DEVNULL)

    contenders = {
        "align": align,
        "gen-run align": command("align"),
        "face=True": lambda pixels: huegen.recolor(pixels, target, face=True),
        "gen-run recolor --face": command("recolor", "--to", target, "--face"),
    }
    times = race(contenders, lambda *_: np.asarray(photo), rounds=1, calls=5)
    print(photo.size, ", ".join(f"{name} {value:.0f} ms" for name, value in times.items()))


def print_steadiness():
    ratios = []
    for degrees in range(0, 360, 5):
        turned = huegen.Picture.open(PHOTO.rotate(degrees, Image.Resampling.BICUBIC))
        ratios.append(find_faces(turned, load_yunet())[0].axis * cmath.rect(1, np.radians(degrees)))
    ratios = np.array(ratios) / np.mean(ratios)
    angle, size = np.abs(np.angle(ratios, deg=True)).max(), np.abs(np.abs(ratios) - 1).max()
    print(f"Over {len(ratios)} tilts, the square is within {angle:.1f} degrees and {size:.1%} of its mean.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    target = parser.parse_args().target
    with tempfile.TemporaryDirectory() as folder:
        for photo in (PHOTO, PHOTO.resize((4000, 3000), box=(0, 0, 512, 384))):
            print_times(photo, target, Path(folder))
    print_steadiness()
