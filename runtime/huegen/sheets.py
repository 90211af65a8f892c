"""Pictures to look at: contact sheets and histogram plots."""

import math
from collections.abc import Sequence

import numpy as np

from huegen.arrays import Floats, to_depth
from huegen.picture import Picture

GAP = 2
PLOT_SIZE = 256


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


def plot_histograms(histograms: Floats) -> Picture:
    """u runs down and v across, with three planes as red, green and blue, as in the paper."""
    plots = []
    for histogram in histograms:
        brightness = np.sqrt(histogram / histogram.max())  # the root is what the loss compares
        zoom = max(1, PLOT_SIZE // histogram.shape[-1])
        planes = np.broadcast_to(brightness, (3, *brightness.shape[1:])).transpose(1, 2, 0)
        plots.append(Picture(planes.repeat(zoom, 0).repeat(zoom, 1)))
    return contact_sheet(plots)
