"""Training pictures, read from disk as they are needed."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from huegen.arrays import Floats
from huegen.errors import PictureError
from huegen.files import list_files
from huegen.imagefiles.formats import PICTURE_SUFFIXES
from huegen.picture import Picture, as_picture


class Pictures:
    """A folder of pictures, drawn as centred squares in sRGB."""

    def __init__(self, folder: Path, size: int, device: torch.device, hold_out_every: int = 0) -> None:
        self.size, self.device = size, device
        if not folder.is_dir():
            raise PictureError(f"{folder}: is not a folder. Give --data a folder of pictures.")
        self.files = list_files(folder, PICTURE_SUFFIXES)
        if hold_out_every:
            del self.files[::hold_out_every]
        if not self.files:
            raise PictureError(f"{folder}: holds no pictures. Give --data a folder of JPEG or PNG files.")
        self._readers = ThreadPoolExecutor(torch.get_num_threads())
        if problems := list(filter(None, self._readers.map(_problem, self.files))):
            raise PictureError("\n".join([f"{folder}: fix or remove these before training.", *problems]))

    def draw(self, count: int, channels: int, rng: torch.Generator) -> Tensor:
        """[count, channels, size, size] in [0, 1], chosen with replacement."""
        chosen = [self.files[index] for index in torch.randint(len(self.files), (count,), generator=rng)]
        squares = np.stack(list(self._readers.map(self._square, chosen)))
        return torch.from_numpy(squares).to(self.device).permute(0, 3, 1, 2)[:, :channels].contiguous()

    def _square(self, file: Path) -> Floats:
        picture = as_picture(file, whole=False)
        side = min(picture.height, picture.width)
        top, left = (picture.height - side) // 2, (picture.width - side) // 2
        crop = Picture(picture.pixels[top : top + side, left : left + side])
        small = Picture(crop.resized(self.size, self.size), picture.profile).to_srgb().pixels
        return small if small.shape[2] == 4 else np.concatenate([small, np.ones_like(small[..., :1])], axis=2)


def _problem(file: Path) -> str | None:
    try:
        as_picture(file, whole=False)
    except PictureError as error:
        return str(error)
    return None
