"""Finding faces, cutting them out as FFHQ does, and recolouring them in place.

OpenCV is imported only when a face is asked for.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from huegen.errors import PictureError, import_extra

FFHQ_SIZE = 1024
_UNNAMED = "the photo: "


class FaceError(PictureError):
    """A picture shows no face, or is of a kind whose faces cannot be used."""

    @classmethod
    def unnamed(cls, problem: str) -> "FaceError":
        """A Picture does not know its file, so `naming` adds that."""
        return cls(_UNNAMED + problem)


@contextmanager
def naming(source: object) -> Iterator[None]:
    try:
        yield
    except FaceError as error:
        if isinstance(source, str | os.PathLike) and str(error).startswith(_UNNAMED):
            error.args = (f"{os.fspath(source)}: {str(error).removeprefix(_UNNAMED)}",)
        raise


def opencv() -> Any:
    return import_extra("cv2", "faces", "finding faces")
