"""Give a photo the colours of a target, and keep the look: python recolour_photo.py PHOTO TARGET FOLDER"""

import sys
from pathlib import Path

import huegen

photo, target, folder = map(Path, sys.argv[1:])
try:
    picture = huegen.Picture.open(photo)
    look = huegen.fit_look(picture, to=target)
    for strength in (0.5, 1.0):
        look.scaled(strength).apply(picture).save(folder / f"{photo.stem}-{strength:.0%}.png")
    look.save(folder / f"{target.stem}.cube")
except huegen.HuegenError as error:
    sys.exit(f"error: {error}")
