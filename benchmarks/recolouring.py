"""huegen.recolor beside color-matcher: how near the target, how intact, and how fast.

    python benchmarks/recolouring.py PHOTOS --every 16 --start 8 --large BIG.jpg -o sheet.png

Each photo is recoloured to the next few in a seeded order. Use photos that training did not see.
Hellinger is between default histograms of result and target. SSIM is scikit-image's, on RGB, against the
input. Grain is the result's mean high-pass magnitude (minus a Gaussian of sigma 1.5) over the input's, in
the smoother half of the input's pixels.
"""

import argparse
import io
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
from color_matcher import ColorMatcher
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from timing import race

import huegen
from huegen.files import list_files
from huegen.imagefiles.formats import PICTURE_SUFFIXES
from huegen.picture import Picture
from huegen.sheets import contact_sheet
from huegen.targets import hellinger
from huegen.tasks import look


def matcher(method):
    def transfer(photo, target):
        result = ColorMatcher().transfer(src=photo, ref=target, method=method)
        return np.clip(result.real + 0.5, 0, 255).astype(np.uint8)

    return transfer


def ours(**changed):
    def recolour(photo, target):
        with patch.dict(vars(look), changed):
            return np.asarray(huegen.recolor(photo, target))

    return recolour


METHODS = {
    "unchanged": lambda photo, _: photo,
    "color-matcher, mkl": matcher("mkl"),
    "color-matcher, hm-mkl-hm": matcher("hm-mkl-hm"),
    "huegen, network alone": ours(STEPS=0),
    "huegen, refinement alone": ours(_predict=lambda *_: np.zeros((3, look.TERMS), np.float32)),
    "huegen": ours(),
}


def high_pass(pixels):
    return np.abs(pixels - gaussian_filter(pixels.astype(np.float32), (1.5, 1.5, 0))).mean(2)


def measure(photo, target, result):
    before = high_pass(photo)
    smooth = before <= np.median(before)
    return (
        hellinger(huegen.histogram(result), huegen.histogram(target)),
        structural_similarity(photo, result, channel_axis=2),
        high_pass(result)[smooth].mean() / before[smooth].mean(),
    )


def quality(pairs):
    print(f"{len(pairs)} pairs{'Hellinger':>27}   SSIM  grain, mean / worst")
    for name, method in METHODS.items():
        distance, similarity, grain = np.array([measure(*pair, method(*pair)) for pair in pairs]).T
        print(
            f"{name:<28} {distance.mean():.3f}  {similarity.mean():.3f}  "
            f"{grain.mean():.2f} / {grain.max():.2f}"
        )


def own_copies(photos):
    ratios = []
    for photo in photos:
        copy = io.BytesIO()
        Image.fromarray(photo).save(copy, "JPEG", quality=75)
        ratios.append(peak_signal_noise_ratio(photo, np.asarray(huegen.recolor(photo, copy.getvalue()))))
    print(
        f"to its JPEG copy: {np.isinf(ratios).sum()} of {len(ratios)} identical, worst {min(ratios):.1f} dB"
    )


def speed(photo, targets):
    """Each call gets a shifted photo and another target. The peer's result is left in floats."""
    times = race(
        {
            "huegen": lambda pair: np.asarray(huegen.recolor(*pair)),
            "color-matcher, mkl": lambda pair: ColorMatcher().transfer(*pair, method="mkl"),
        },
        lambda _, seed: (np.roll(photo, seed, 0), targets[seed % len(targets)]),
        rounds=3,
        calls=5,
        settle=0.2,
    )
    print(f"{photo.shape[1]}x{photo.shape[0]}, array to array:")
    for name, milliseconds in times.items():
        print(f"  {name:<20} {milliseconds:7.1f} ms {milliseconds / times['huegen']:5.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth photo")
    parser.add_argument("--start", type=int, default=0, help="from this one")
    parser.add_argument("--targets", type=int, default=4, help="for each photo; 0 measures only speed")
    parser.add_argument("--large", type=Path, nargs="*", default=[], help="photos to time")
    parser.add_argument("-o", "--out", type=Path, help="a sheet: photo, target, mkl, huegen")
    options = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # the PSNR of identical pictures

    def read(file):
        return np.asarray(Image.open(file).convert("RGB"))

    files = list_files(options.photos, PICTURE_SUFFIXES)[options.start :: options.every]
    photos = [read(files[index]) for index in np.random.RandomState(0).permutation(len(files))]
    pairs = [
        (photo, photos[(index + shift) % len(photos)])
        for shift in range(1, 1 + min(options.targets, len(photos) - 1))
        for index, photo in enumerate(photos)
    ]
    if pairs:
        quality(pairs)
        own_copies(photos)
    for file in options.large:
        speed(read(file), photos)
    if options.out:
        rows = [
            (*pair, METHODS["color-matcher, mkl"](*pair), METHODS["huegen"](*pair)) for pair in pairs[:24]
        ]
        tiles = [Picture(Picture(pixels).resized(160, 160)) for row in rows for pixels in row]
        contact_sheet(tiles, 12).save(options.out)


if __name__ == "__main__":
    main()
