"""What the look network sees. Part of the model format."""

import numpy as np

from huegen.arrays import Floats, luma
from huegen.grading.objective import BINS_PER_UNIT, HISTOGRAM

_WIDTHS = (11, 6, 4, 3, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 6, 11)  # in bins: finest around grey
CELLS, LEVELS = len(_WIDTHS), 3
SHAPE = (1 + LEVELS, CELLS, CELLS)
_STARTS = np.cumsum((0, *_WIDTHS[:-1]))
_CELL_OF_BIN = np.repeat(np.arange(CELLS), _WIDTHS)


def target_features(histogram: Floats) -> Floats:
    """[1, CELLS, CELLS]: the green plane, which holds all that the three planes do."""
    pooled = np.add.reduceat(np.add.reduceat(histogram[1], _STARTS, 0), _STARTS, 1)
    return _rooted(pooled[None])


def photo_features(colours: Floats) -> Floats:
    """[LEVELS, CELLS, CELLS]: the same plane for the dark, middle and light of [..., 3] colours."""
    colours = colours.reshape(-1, 3)
    red, green, blue = np.log(colours.T + 1e-3)
    bins = np.stack([green - red, green - blue]) * BINS_PER_UNIT + HISTOGRAM.bins / 2
    u, v = _CELL_OF_BIN[bins.clip(0, HISTOGRAM.bins - 1).astype(int)]
    levels = (luma(colours) * LEVELS).clip(0, LEVELS - 1).astype(int)
    weights = np.sqrt(np.einsum("nc,nc->n", colours, colours) + 1e-6)
    counts = np.bincount((levels * CELLS + u) * CELLS + v, weights, LEVELS * CELLS**2)
    return _rooted(counts.reshape(LEVELS, CELLS, CELLS).astype(np.float32))


def _rooted(counts: Floats) -> Floats:
    """With a mean square of about 1, which suits a dense layer."""
    roots: Floats = CELLS * np.sqrt(counts / (counts.sum() + np.float32(1e-20)))
    return roots
