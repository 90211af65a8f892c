"""What a user can ask of a recolouring, beside its target."""

from dataclasses import dataclass

from huegen.looks import require_strength
from huegen.picture import PictureLike
from huegen.transfer import Transfer


@dataclass(frozen=True, eq=False)
class Controls:
    strength: float = 1.0  # 0 changes nothing; up to 2
    mask: PictureLike | None = None  # pixels outside it stay identical, and are not counted
    keep_skin: bool = False  # look models only
    match_tone: bool = False  # the target's brightness and contrast too; look models only
    transfer: Transfer | str | None = None  # how a ReHistoGAN's result reaches full size; "grid" by default
    seed: int = 0  # of a ReHistoGAN's noise

    def __post_init__(self) -> None:
        require_strength(self.strength)
