"""Skin tones, told by colour alone. Wood and sand of the same colour count too."""

import numpy as np

from huegen.arrays import Floats, luma


def skin_share(colours: Floats) -> Floats:
    """From 0 to 1 for [..., 3] colours. Light and dark skin differ in brightness far more than in hue."""
    red, green, blue = np.moveaxis(np.log(colours + 0.01), -1, 0)
    warmth = red - blue
    yellowness = (green - blue) / np.maximum(warmth, 1e-3)  # 0 is red and 1 is yellow
    share = (
        np.interp(warmth, [0.08, 0.18, 1.0, 1.4], [0, 1, 1, 0])
        * np.interp(yellowness, [-0.15, 0.1, 0.62, 0.78], [0, 1, 1, 0])
        * np.interp(luma(colours), [0.06, 0.14], [0, 1])
    )
    return np.asarray(share, np.float32)
