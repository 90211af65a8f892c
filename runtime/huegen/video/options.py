"""How a video is encoded."""

from dataclasses import dataclass

from huegen.errors import require


@dataclass(frozen=True)
class VideoOptions:
    codec: str | None = None  # h264, hevc, vp9, av1, prores, ffv1, or the name of an FFmpeg encoder
    crf: float | None = None  # the encoder's constant rate factor; lower is better
    preset: str | None = None  # the encoder's trade of speed for size
    keep_private: bool = False  # all of the container's tags, location and serial numbers among them

    def __post_init__(self) -> None:
        require(self.crf is None or 0 <= self.crf <= 63, f"crf must be from 0 to 63, got {self.crf}.")
