"""What makes a good look. Training teaches the network to minimise it, and refinement finishes the job."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from huegen.arrays import Array, Floats
from huegen.errors import require
from huegen.grading.basis import SIZE, TERMS, basis, lut_fields
from huegen.histogram_config import HistogramConfig
from huegen.native.cpu import Cpu
from huegen.native.operators import BLOCK

HISTOGRAM = HistogramConfig()
BINS_PER_UNIT = (HISTOGRAM.bins - 1) / (HISTOGRAM.limits[1] - HISTOGRAM.limits[0])
RARE = 2e-5  # a target with a smaller share than this in a bin lacks that colour


@dataclass(frozen=True)
class Weights:
    """Of the loss's terms, beside the Hellinger distance's 1. docs/look-model.md defines them."""

    stray: float = 0.2
    detail: float = 1.15
    shift: float = 1.25
    grain: float = 0.12
    free_gain: float = 1.2
    luma: float = 5.0
    pallor: float = 0.3
    bend: float = 0.003
    roughness: float = 1e-4
    hold: float = 0.0


TRAINING = Weights()
DEFAULT = Weights(shift=1.65, grain=0.25, luma=4.0)  # refinement fits more closely, so it is held back more
# Between histograms that do not overlap at all, only the cost of strays pulls.
REACHING = replace(DEFAULT, stray=0.4)
# Much of a picture lies close to skin in colour, and would break into blotches if pulled as hard.
KEEPING_SKIN = Weights(stray=0.03, detail=3.0, grain=1.0, bend=0.2, roughness=0.01, hold=25.0)


class Goal:
    """A histogram as the kernel compares it: unmirrored, and blurred as by linear binning."""

    def __init__(self, histogram: Floats) -> None:
        planes = np.stack([histogram[0], histogram[1, ::-1], histogram[2, ::-1, ::-1]])
        for _ in range(2):
            blurred = 9 * planes
            blurred[:, 1:] += planes[:, :-1]
            blurred[:, :-1] += planes[:, 1:]
            planes = blurred.swapaxes(1, 2)
        planes /= planes.sum()
        self.root = _blocked(np.sqrt(planes))
        # The Hellinger distance hardly minds a few pixels in colours that the target lacks. The eye does.
        strangeness = np.log1p(RARE / (planes + 1e-11))
        self.outside = float(strangeness.max())  # the cost of a colour beyond the bounds
        self.costs = _blocked(strangeness - self.outside)


class Objective:
    """The loss of a look for one photo's [2, pairs, 3] pixels. `skin` [2, pairs] is from 0 to 1."""

    def __init__(self, pairs: Floats, skin: Floats, weights: Weights = DEFAULT) -> None:
        count = pairs.shape[1]
        require(pairs.shape == (2, count, 3) and count > 0 and count % 32 == 0, "pairs must come in 32s.")
        # fmin and fmax let no NaN through, which the kernel would turn into an index.
        self._pixels = np.ascontiguousarray(np.fmin(np.fmax(pairs, 0), 1).transpose(2, 0, 1), np.float32)
        self._skin = np.ascontiguousarray(skin, np.float32).reshape(2, count)
        self._coefficients = np.empty((3, TERMS), np.float32)
        self._table, self._result = np.empty((SIZE**3, 4), np.float32), np.empty(3 * TERMS + 1, np.float32)
        self._weights, self._program = weights, Cpu(1).new_program()
        self._basis, self._spread = basis(), _spread()
        skin_share = float(self._skin.mean())
        fields = {
            "lut": lut_fields(self._basis, self._coefficients, self._table),
            "pixels": self._pixels.ctypes.data,
            "skin": self._skin.ctypes.data,
            "pallor": weights.pallor / (skin_share + 0.3),  # where much has its colour, that is wood or sand
            "hold": weights.hold / (skin_share + 0.05),  # a small face is held as firmly as a large one
            "spread": self._spread.ctypes.data,
            "target": (0, 0),
            "costs": (1, 0),
            "y": self._result.ctypes.data,
            "pairs": count,
            "bins_per_unit": BINS_PER_UNIT,
        }
        self._program.add("LookLoss", vars(weights) | fields)

    def __call__(self, coefficients: Floats, goal: Goal) -> tuple[float, Floats]:
        """The loss of [3, TERMS] coefficients, and its gradient."""
        self._coefficients[...] = coefficients
        self._program.run([goal.root.ctypes.data, goal.costs.ctypes.data])
        roughness, stray = self._weights.roughness, self._weights.stray
        loss = (
            float(self._result[-1])
            + stray * goal.outside
            + roughness * float(np.vdot(coefficients, coefficients))
        )
        return loss, self._result[:-1].reshape(3, TERMS) + 2 * roughness * self._coefficients


def padded_coefficients(output: Floats) -> Floats:
    """A network's output as [3, TERMS]. It need predict only the slowest terms."""
    coefficients = np.zeros((3, TERMS), np.float32)
    coefficients[:, : output.size // 3] = output.reshape(3, -1)
    return coefficients


@cache
def _spread() -> Floats:
    """The share of the inverse-quadratic kernel around one bin that falls into each other."""
    apart = np.subtract.outer(np.arange(HISTOGRAM.bins), np.arange(HISTOGRAM.bins))
    width = HISTOGRAM.sigma * BINS_PER_UNIT
    return _blocked((np.arctan((apart + 0.5) / width) - np.arctan((apart - 0.5) / width)) / np.pi)


def _blocked(matrices: Array) -> Floats:
    return np.ascontiguousarray(
        matrices.reshape(*matrices.shape[:-1], -1, BLOCK).swapaxes(-3, -2), np.float32
    )
