"""OpenCV's YuNet (Wu et al. 2023): where its file comes from, and one pass of it."""

import hashlib
import os
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from huegen.arrays import Array
from huegen.errors import ModelError, import_extra
from huegen.faces import opencv
from huegen.faces.square import Square
from huegen.files import PathLike, cause
from huegen.processes import PerProcess

VARIABLE = "HUEGEN_FACE_DETECTOR"
REPOSITORY, FILE = "opencv/face_detection_yunet", "face_detection_yunet_2023mar.onnx"
# With a commit, results stay the same, and the client finds its cached copy without the network.
REVISION = "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"
MAX_BYTES = 20_000_000  # YuNet has 0.3 MB
LEAST_SCORE = 0.5
_FIX = f"Give {FILE} of {REPOSITORY} as --face-detector, face_detector= or {VARIABLE}."
_CREATING = PerProcess(threading.Lock)


@dataclass(frozen=True)
class Sighting:
    score: float
    square: Square  # from its landmarks
    outline: Square  # of the same size, from its box alone, which is right even where the landmarks are not


class YuNet:
    """Safe in threads: each pass borrows a network that no other is using."""

    def __init__(self, weights: bytes) -> None:
        self.checksum = hashlib.sha256(weights).hexdigest()
        self._weights = np.frombuffer(weights, np.uint8)
        self._idle = PerProcess[list[Any]](list)
        self.sightings(np.zeros((64, 64, 3), np.uint8))  # a foreign network fails only when it runs

    def sightings(self, rgb: Array) -> list[Sighting]:
        """In [H, W, 3] 8-bit pixels, the surest first."""
        idle = self._idle.get()
        try:
            network = idle.pop()
        except IndexError:
            network = self._new_network()
        network.setInputSize(rgb.shape[1::-1])
        rows = network.detect(np.ascontiguousarray(rgb[..., ::-1]))[1]
        idle.append(network)
        found = [] if rows is None else [_sighting(row) for row in rows if np.isfinite(row).all()]
        found = [each for each in found if min(abs(each.square.axis), abs(each.outline.axis)) >= 1]
        return sorted(found, key=lambda each: -each.score)

    def _new_network(self) -> Any:
        cv2 = opencv()
        logging = cv2.utils.logging if hasattr(cv2.utils, "logging") else cv2  # as OpenCV 4.10 has it
        with _CREATING.get():  # OpenCV 5 warns of a setting that it makes itself
            level = logging.setLogLevel(0)
            try:
                return cv2.FaceDetectorYN.create(
                    "onnx", self._weights, np.empty(0, np.uint8), (64, 64), LEAST_SCORE
                )
            finally:
                logging.setLogLevel(level)


def _sighting(row: Array) -> Sighting:
    corner, extent, left_eye, right_eye, _, *mouth = (complex(x, y) for x, y in row[:14].reshape(7, 2))
    square = Square.of_landmarks(left_eye, right_eye, sum(mouth) / 2)
    return Sighting(float(row[14]), square, Square(corner + extent / 2, 0.8 * max(extent.real, extent.imag)))


def detector_path(path: PathLike | None) -> Path | None:
    """None stands for the hub's copy."""
    chosen = path or os.environ.get(VARIABLE)
    return Path(chosen) if chosen else None


def load_yunet(path: PathLike | None = None) -> YuNet:
    cv2 = opencv()
    file = detector_path(path) or _downloaded()
    try:
        with file.open("rb") as opened:
            weights = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelError(f"{file}: the face detector cannot be read ({cause(error)}). {_FIX}") from error
    foreign = ModelError(f"{file}: is not a YuNet face detector. {_FIX}")
    if not 0 < len(weights) <= MAX_BYTES:
        raise foreign
    try:
        return _loaded(weights)
    except cv2.error as error:
        raise foreign from error


_loaded = lru_cache(maxsize=2)(YuNet)


@cache
def _downloaded() -> Path:
    hub = import_extra("huggingface_hub", "faces", "downloading the face detector")
    try:
        return Path(hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION))
    except Exception as error:  # the client passes on those of its HTTP library, which varies by version
        raise ModelError(
            f"{REPOSITORY}: the face detector cannot be downloaded from Hugging Face ({cause(error)}). {_FIX}"
        ) from error
