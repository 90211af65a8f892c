"""Our limit on pixels in place of Pillow's, but only within our own calls.

Pillow's is one setting for the whole process, and by default it warns at 89 million pixels and refuses twice
that. Changing it, or the warning filters, even for a moment, would change it for the host's other threads.
So its check is wrapped once, and does just what it did unless the calling thread is inside `limited_by`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from PIL import Image

_ours: ContextVar[Callable[[int], None] | None] = ContextVar("huegen_pixel_limit", default=None)
_pillows = Image._decompression_bomb_check


def _check(size: tuple[int, int], **options: Any) -> None:
    if ours := _ours.get():
        ours(size[0] * size[1])
    else:
        _pillows(size, **options)


Image._decompression_bomb_check = _check


@contextmanager
def limited_by(check: Callable[[int], None]) -> Iterator[None]:
    token = _ours.set(check)
    try:
        yield
    finally:
        _ours.reset(token)
