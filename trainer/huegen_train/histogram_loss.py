"""The Hellinger colour loss, for any training code."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from huegen.errors import require, require_choice
from huegen.histogram_config import HistogramConfig
from huegen_train.histogram_feature import histogram_feature

if TYPE_CHECKING:
    from huegen.targets import TargetLike


class HistogramLoss(nn.Module):
    """The Hellinger distance between the colours of images and of their targets.

    `value_range` is that of the images and of target pictures. `reduction` is "batch" (HistoGAN's: one
    root over the whole batch, divided by its size), "mean" or "none". `targets` says what a target
    tensor holds; "auto" takes it for histograms if it has their shape and each sums to 1.
    The other options are those of `huegen.histogram`.
    """

    def __init__(
        self,
        *,
        value_range: tuple[float, float] = (0.0, 1.0),
        reduction: str = "batch",
        targets: str = "auto",
        **options: Any,
    ) -> None:
        super().__init__()
        require(value_range[0] < value_range[1], f"value_range must be (low, high), got {value_range}.")
        require_choice("reduction", reduction, ("batch", "mean", "none"))
        require_choice("targets", targets, ("auto", "histograms", "pictures"))
        self.config = HistogramConfig(**options)
        self.value_range, self.reduction, self.targets = value_range, reduction, targets

    def histogram(self, images: Tensor) -> Tensor:
        """[B, 3 or 4, H, W] images to [B, planes, bins, bins] histograms."""
        require(
            images.ndim == 4 and images.shape[1] in (3, 4) and images.is_floating_point(),
            f"images must be floats of shape [B, 3 or 4, H, W], got {images.dtype} {list(images.shape)}.",
        )
        low, high = self.value_range
        return histogram_feature(
            images if (low, high) == (0, 1) else (images - low) / (high - low), self.config
        )

    def forward(self, images: Tensor, targets: "Tensor | TargetLike") -> Tensor:
        """`targets`: one for each image or one for all, as a tensor, or as anything that `to=` takes."""
        require(
            self.config.kernel != "thresholding" or not images.requires_grad,
            "the thresholding kernel has no gradient. Train with inverse-quadratic or rbf.",
        )
        found = self.histogram(images)
        wanted = self._target_histograms(targets).to(found)
        require(len(wanted) in (1, len(found)), f"got {len(wanted)} targets for {len(found)} images.")
        halved_squares = (_root(found) - _root(wanted)).square().sum(dim=(1, 2, 3)) / 2
        if self.reduction == "batch":
            return _root(halved_squares.sum()) / len(found)
        return _root(halved_squares).mean() if self.reduction == "mean" else _root(halved_squares)

    def _target_histograms(self, targets: "Tensor | TargetLike") -> Tensor:
        if not isinstance(targets, Tensor):
            from huegen.targets import target_histograms  # needs NumPy and Pillow

            return torch.from_numpy(target_histograms(targets, self.config))
        if targets.ndim == 3:
            targets = targets[None]
        fits = targets.shape[1:] == self.config.shape
        if self.targets != "histograms":
            looks_normalised = self.targets == "auto" and (fits or targets.shape[-1] == targets.shape[-2])
            if not (looks_normalised and _sums_to_one(targets)):
                return self.histogram(targets)
        require(fits, f"target histograms must be {list(self.config.shape)}, got {list(targets.shape[1:])}.")
        return targets


def _sums_to_one(targets: Tensor) -> bool:
    rows = targets.detach().flatten(1).float()
    return bool(((rows.sum(1) - 1).abs() < 0.01).all() & (rows >= 0).all())


def _root(values: Tensor) -> Tensor:
    """A square root whose first and second derivatives stay finite at zero."""
    return values.clamp_min(1e-20).sqrt()
