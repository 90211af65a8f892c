"""Pictures to look at: contact sheets and histogram plots."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from huegen.arrays import Floats, to_depth
from huegen.picture import Picture

GAP = 2
PLOT_SIZE = 256
THUMBNAIL_SIZE = 512
LABEL_HEIGHT = 24


def contact_sheet(pictures: Sequence[Picture], columns: int | None = None) -> Picture:
    """Pictures of one size in rows, on white; by default about as many rows as columns."""
    columns = columns or math.ceil(math.sqrt(len(pictures)))
    height, width, channels = pictures[0].pixels.shape
    rows = math.ceil(len(pictures) / columns)
    sheet = np.full((rows * (height + GAP) - GAP, columns * (width + GAP) - GAP, channels), 255, np.uint8)
    for index, picture in enumerate(pictures):
        top, left = index // columns * (height + GAP), index % columns * (width + GAP)
        sheet[top : top + height, left : left + width] = to_depth(picture.pixels, np.uint8)
    return Picture(sheet)


def thumbnail(picture: Picture, side: int = THUMBNAIL_SIZE) -> Picture:
    """In sRGB on white, with no side longer than `side`."""
    scale = min(1, side / max(picture.height, picture.width))
    small = picture.resized(max(1, round(scale * picture.height)), max(1, round(scale * picture.width)))
    pixels = Picture(small, picture.profile).to_srgb().pixels
    alpha = pixels[..., 3:] if pixels.shape[2] == 4 else 1
    return Picture(to_depth(1 + alpha * (pixels[..., :3] - 1), np.uint8))


def labelled_sheet(tiles: Sequence[tuple[str, Picture]], columns: int | None = None) -> Picture:
    """A contact sheet of thumbnails of any shape, each under a line of text."""
    from PIL import ImageDraw, ImageFont  # slow to import

    width = max(*(picture.width for _, picture in tiles), 10 * LABEL_HEIGHT)
    height = max(picture.height for _, picture in tiles)
    font, cards = ImageFont.load_default(2 * LABEL_HEIGHT // 3), []
    for label, picture in tiles:
        card = Image.new("RGB", (width, LABEL_HEIGHT + height), "white")
        card.paste(picture.to_pil(), ((width - picture.width) // 2, LABEL_HEIGHT))
        ImageDraw.Draw(card).text((width // 2, LABEL_HEIGHT // 2), label, "black", font, "mm")
        cards.append(Picture(np.asarray(card)))
    return contact_sheet(cards, columns)


def suggestion_sheet(names: Sequence[str], results: Iterable[Picture]) -> Picture:
    return labelled_sheet(list(zip(names, map(thumbnail, results), strict=True)))


def plot_histograms(histograms: Floats) -> Picture:
    """u runs down and v across, with three planes as red, green and blue, as in the paper."""
    plots = []
    for histogram in histograms:
        brightness = np.sqrt(histogram / max(histogram.max(), 1e-30))  # the root is what the loss compares
        zoom = max(1, PLOT_SIZE // histogram.shape[-1])
        planes = np.broadcast_to(brightness, (3, *brightness.shape[1:])).transpose(1, 2, 0)
        plots.append(Picture(planes.repeat(zoom, 0).repeat(zoom, 1)))
    return contact_sheet(plots)
