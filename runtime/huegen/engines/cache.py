"""A folder of things that can be made again. Whatever goes wrong with it only costs that time."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from huegen.errors import FileError
from huegen.files import atomic_path

_DIGEST_BYTES = 32


def cache_folder() -> Path | None:
    """An empty HUEGEN_CACHE_DIR turns the cache off."""
    if (chosen := os.environ.get("HUEGEN_CACHE_DIR")) is not None:
        return Path(chosen) if chosen else None
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huegen")
    except RuntimeError:  # a container's user may have no home
        return None


class CacheEntry:
    """One file, named by all that its contents depend on, and led by their checksum."""

    def __init__(self, kind: str, *key: object) -> None:
        folder = cache_folder()
        self.path = folder and folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.{kind}"

    def read(self) -> bytes | None:
        """None if it is missing or damaged."""
        with suppress(OSError):
            if self.path:
                with self.path.open("rb") as file:
                    digest, contents = file.read(_DIGEST_BYTES), file.read()
                return contents if hashlib.sha256(contents).digest() == digest else None
        return None

    def write(self, contents: bytes) -> None:
        if self.path:
            with suppress(FileError, OSError), atomic_path(self.path) as draft, draft.open("wb") as file:
                file.writelines([hashlib.sha256(contents).digest(), contents])

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps a second process from making the same thing. The system frees a dead process's lock."""
        with ExitStack() as held:
            if self.path:
                with suppress(OSError, NotImplementedError):
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    held.enter_context(filelock.FileLock(f"{self.path}.lock"))
            yield
