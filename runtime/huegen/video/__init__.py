"""Video in, video out. Importing the modules in here needs PyAV."""

from pathlib import Path

# The containers that are written, by suffix.
CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
VIDEO_SUFFIXES = (*CONTAINERS, ".avi", ".mts", ".m2ts", ".mpg", ".mpeg", ".mxf", ".wmv", ".flv", ".3gp")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES
