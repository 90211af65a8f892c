"""What a user can ask of a recolouring, beside its target."""

from dataclasses import dataclass
from functools import cached_property

from huegen.arrays import Array
from huegen.looks import require_strength
from huegen.masks import Mask, as_mask
from huegen.picture import Picture, PictureLike
from huegen.transfer import Transfer


@dataclass(frozen=True, eq=False)
class Controls:
    strength: float = 1.0  # 0 changes nothing; up to 2
    mask: PictureLike | Mask | None = None  # pixels outside it stay identical, and are not counted
    keep_skin: bool = False  # look models only
    match_tone: bool = False  # the target's brightness and contrast too; look models only
    transfer: Transfer | str | None = None  # how a ReHistoGAN's result reaches full size; "grid" by default
    seed: int = 0  # of a ReHistoGAN's noise

    def __post_init__(self) -> None:
        require_strength(self.strength)

    @cached_property
    def read_mask(self) -> Mask | None:
        return as_mask(self.mask)

    def mask_over(self, photo: Picture) -> Array | None:
        return self.read_mask.over(photo) if self.read_mask else None
