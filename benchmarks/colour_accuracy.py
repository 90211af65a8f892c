"""How close a model's pictures come to their target histograms, with a sheet to look at.

    python benchmarks/colour_accuracy.py MODEL.onnx PHOTOS -o sheet.png

Distances are Hellinger, between default histograms. Use photos that training did not see.
"""

import argparse
from pathlib import Path

import numpy as np

import huegen
from huegen.files import list_files
from huegen.imagefiles.formats import PICTURE_SUFFIXES
from huegen.picture import Picture, as_picture
from huegen.sheets import contact_sheet
from huegen.targets import hellinger

PICTURES_PER_TARGET = 8


def thumbnail(picture, side):
    return Picture(picture.resized(side, side))


def recolouring(model, photos, targets, transfer):
    """Every ordered pair of different photos. The sheet's rows are photos, and its columns targets."""
    before, after, tiles = [], [], [thumbnail(photo, 160) for photo in photos]
    for i, photo in enumerate(photos):
        for j, result in enumerate(model.recolor_each(photo, photos, transfer=transfer)):
            tiles.append(thumbnail(result, 160))
            if i != j:
                before.append(hellinger(targets[i], targets[j]))
                after.append(hellinger(huegen.histogram(result), targets[j]))
    gain = 1 - np.mean(after) / np.mean(before)
    print(f"{len(after)} pairs: input {np.mean(before):.3f}, result {np.mean(after):.3f}, {gain:.0%} lower")
    return tiles


def generation(model, photos, targets):
    pictures = model.generate(photos, PICTURES_PER_TARGET)
    distances = np.array(
        [[hellinger(huegen.histogram(picture), target) for target in targets] for picture in pictures]
    )
    own = np.tile(np.eye(len(targets), dtype=bool), (PICTURES_PER_TARGET, 1))
    nearest = (distances.argmin(1) == own.argmax(1)).mean()
    print(
        f"{len(pictures)} pictures: own target {distances[own].mean():.3f}, other targets "
        f"{distances[~own].mean():.3f}; own target is the nearest for {nearest:.0%}"
    )
    return [thumbnail(picture, 96) for picture in (*photos, *pictures)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("-o", "--out", type=Path)
    parser.add_argument("--transfer", default="grid")
    options = parser.parse_args()
    model = huegen.load(options.model)
    photos = [as_picture(file) for file in list_files(options.photos, PICTURE_SUFFIXES)]
    targets = [huegen.histogram(photo) for photo in photos]
    if model.metadata.task == "recolor":
        tiles = recolouring(model, photos, targets, options.transfer)
    else:
        tiles = generation(model, photos, targets)
    if options.out:
        contact_sheet(tiles, len(photos)).save(options.out)


if __name__ == "__main__":
    main()
