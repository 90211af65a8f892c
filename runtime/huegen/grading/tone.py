"""Matching brightness and contrast, with one curve for all channels."""

from dataclasses import dataclass

import numpy as np

from huegen.arrays import Floats, luma

MAX_CONTRAST, MAX_LIFT = 1.6, 1.5  # beyond these, a curve shows more noise and banding than tone
_MARGIN = 0.05  # the logistic curve saturates this far outside [0, 1], so its slope stays finite
_ROUNDS = 12


@dataclass(frozen=True)
class ToneCurve:
    contrast: float = 1.0
    lift: float = 0.0

    @classmethod
    def between(cls, colours: Floats, mean: float, deviation: float) -> "ToneCurve":
        """The curve that brings the luma of the colours towards this mean and deviation."""
        curve = cls()
        for _ in range(_ROUNDS):
            found = luma(curve(colours))
            contrast = curve.contrast * ((deviation + 0.01) / (float(found.std()) + 0.01)) ** 0.5
            lift = curve.lift + 3 * (mean - float(found.mean()))
            curve = cls(
                min(max(contrast, 1 / MAX_CONTRAST), MAX_CONTRAST), min(max(lift, -MAX_LIFT), MAX_LIFT)
            )
        return curve

    def __call__(self, colours: Floats) -> Floats:
        """Black stays black and white stays white."""
        low, high = self._raw(np.array([0, 1], np.float32))
        toned: Floats = ((self._raw(colours) - low) / (high - low)).clip(0, 1)
        return toned

    def _raw(self, values: Floats) -> Floats:
        logits = np.log((values + _MARGIN) / (1 + _MARGIN - values))
        return np.asarray(1 / (1 + np.exp(-self.contrast * logits - self.lift)), np.float32)
