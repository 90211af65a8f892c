"""Training ReHistoGAN: keep the photo's structure, and let its colours spread differently."""

import torch
from torch import Tensor
from torch.nn import functional as F

from huegen_train.data import Pictures
from huegen_train.families.histogan.adversarial import ColourGANTrainer, Losses
from huegen_train.families.rehistogan.network import ReHistoGAN
from huegen_train.families.rehistogan.settings import ReHistoGANSettings
from huegen_train.network import Network

LAPLACIAN = ((0.0, 1.0, 0.0), (1.0, -4.0, 1.0), (0.0, 1.0, 0.0))
SOBEL = ((1.0, 0.0, -1.0), (2.0, 0.0, -2.0), (1.0, 0.0, -1.0))
BLUR_SIZE, BLUR_SIGMA = 15, 5.0


class ReHistoGANTrainer(ColourGANTrainer):
    def __init__(self, settings: ReHistoGANSettings) -> None:
        super().__init__(settings)
        self.settings = settings
        self.network = ReHistoGAN(settings)

    def generator(self) -> Network:
        return self.network

    def draw(
        self, targets: Tensor, data: Pictures, rng: torch.Generator, step: int | None
    ) -> tuple[Tensor, Losses]:
        settings = self.settings
        photos = data.draw(settings.batch, settings.channels, rng)
        fake = self.network(photos, targets, self.noise(data, rng))
        if step is None:
            return fake, {}
        # The paper's input histogram; the release takes it from the target by mistake.
        change = (targets - self.histogram_loss.histogram(photos)).abs().sum()
        return fake, {
            "reconstruction": settings.reconstruction_weight
            * reconstruction(photos, fake, settings.reconstruction),
            "variance": -settings.variance_weight * change * (spread(photos) - spread(fake)).abs().mean(),
        }


def reconstruction(photos: Tensor, fakes: Tensor, kind: str) -> Tensor:
    """The L1 distance between pixels, or between edges of the channels' sum."""
    if kind == "l1":
        return F.l1_loss(fakes, photos)

    def edges(images: Tensor) -> Tensor:
        total = images[:, :3].sum(1, keepdim=True)
        if kind == "laplacian":
            return F.conv2d(total, images.new_tensor(LAPLACIAN)[None, None], padding=1)
        sobel = images.new_tensor(SOBEL)
        slopes = F.conv2d(total, torch.stack([sobel, sobel.T])[:, None], padding=1)
        return (slopes.square().sum(1) + 1e-12).sqrt()

    return F.l1_loss(edges(fakes), edges(photos))


def spread(images: Tensor) -> Tensor:
    """[B, C]: the deviation over columns of the deviation over rows of the blurred picture."""
    offsets = torch.arange(BLUR_SIZE).to(images) - BLUR_SIZE // 2
    gaussian = (-offsets.square() / (2 * BLUR_SIGMA**2)).softmax(0)
    blurred = images.unfold(2, BLUR_SIZE, 1) @ gaussian
    blurred = blurred.unfold(3, BLUR_SIZE, 1) @ gaussian
    return blurred.std(dim=2).std(dim=2)
