"""The colour histogram of a picture."""

from functools import lru_cache
from typing import Any

from huegen.histogram_config import HistogramConfig
from huegen.native.pictures import PictureJob

_checked_config = lru_cache(maxsize=32)(HistogramConfig)  # checking takes as long as a GPU's histogram


def histogram(
    image: Any,
    space: str = "rgb-uv",
    bins: int = 64,
    kernel: str = "inverse-quadratic",
    sigma: float = 0.02,
    max_size: int = 150,
    resizing: str = "interpolation",
    intensity: bool | None = None,
    green_only: bool = False,
    bounds: tuple[float, float] | None = None,
    *,
    device: str | None = None,
    threads: int | None = None,
    stream: int | None = None,
    out: Any = None,
) -> Any:
    """HistoGAN's histogram feature, float32 [planes, bins, bins], summing to 1.

    It runs where the pixels are unless `device` says otherwise. For a device array the result is a
    DeviceArray, or `out`. Transparent pixels are not counted.
    """
    limits = None if bounds is None else tuple(bounds)
    config = _checked_config(space, bins, kernel, sigma, max_size, resizing, intensity, green_only, limits)
    return PictureJob(image, device, threads, stream, config).histogram(config, out)
