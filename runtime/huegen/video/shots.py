"""Finding cuts, and the pictures that stand for each shot, without decoding the video twice."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from huegen.arrays import Array
from huegen.picture import Picture
from huegen.video.source import Source

# Distances are the earth mover's, in luma or in an opponent colour, as shares of full scale.
CUT = 0.035
CUT_OVER_MOTION = 3  # a cut is also this many times the steps around it
SAME_SHOT = 0.09  # between key frames seconds apart
FLASH_FRAMES = 3  # what returns within these was no cut
DARK = 0.1
HELD_PIXELS, HELD_FRAMES = 1920 * 1080 * 30, (4, 60)  # of a shot's opening, which waits for its look
OPENING_SAMPLES, LATER_SAMPLES, KEY_SPACING = 3, 24, 3.0
CLIP_SAMPLES = 32
_SIGNATURE_SIDE, _BANDS = 48, 16
_OPPONENTS = np.array([[0.3, 0.6, 0.1], [1, -1, 0], [-0.5, -0.5, 1]], np.float32)


@dataclass(frozen=True, eq=False)
class Seen:
    frame: Any
    signature: Array  # of its colours, wherever they are, so that motion hardly changes it

    @classmethod
    def of(cls, frame: Any, source: Source) -> "Seen":
        pixels = source.coding(frame).sample(frame, _SIGNATURE_SIDE).pixels[..., :3].reshape(-1, 3)
        ordered = np.sort(_OPPONENTS @ pixels.T).repeat(1 if len(pixels) >= _BANDS else _BANDS, axis=1)
        # Means of bands, since a quantile itself would leap from one flat colour to the next.
        starts = np.arange(_BANDS + 1) * ordered.shape[1] // _BANDS
        return cls(frame, np.add.reduceat(ordered, starts[:-1], axis=1) / np.diff(starts))


@dataclass(frozen=True)
class Shot:
    samples: list[Picture]
    frames: Iterator[Any]


def _distance(first: Array, second: Array) -> float:
    return float(np.abs(first - second).mean(axis=1).max())


def shots(source: Source, scout: Source) -> Iterator[Shot]:
    """`scout` is the same video, opened again. Each shot's frames are taken before the next shot is."""
    held = int(np.clip(HELD_PIXELS // np.prod(source.size), *HELD_FRAMES))
    later = _LaterSamples(scout)
    numbered = _numbered(Seen.of(frame, source) for frame in source.frames())
    for _, group in itertools.groupby(numbered, key=lambda pair: pair[0]):
        rest = (seen for _, seen in group)
        opening = deque(itertools.islice(rest, held))
        chosen = {(2 * i + 1) * len(opening) // (2 * OPENING_SAMPLES) for i in range(OPENING_SAMPLES)}
        samples = [source.coding(opening[i].frame).sample(opening[i].frame) for i in sorted(chosen)]
        if len(opening) == held:
            samples += later.like(opening[-1].signature, source.elapsed(opening[-1].frame))
        released = (opening.popleft() for _ in range(len(opening)))
        yield Shot(_lit(samples), (seen.frame for seen in itertools.chain(released, rest)))


def clip_samples(source: Source) -> list[Picture]:
    """Spread over the whole video, which this decodes as roughly as it can."""
    source.decoder.options |= {"skip_loop_filter": "all", "skip_frame": "noref"}
    samples: list[Picture] = []
    spacing = due = 0.0
    for frame in source.frames():
        if (time := source.elapsed(frame)) >= due or not samples:
            samples.append(source.coding(frame).sample(frame))
            if len(samples) > 2 * CLIP_SAMPLES:  # the stated length cannot be trusted
                samples, spacing = samples[::2], time / CLIP_SAMPLES
            due = time + max(spacing, source.seconds / CLIP_SAMPLES)
    return _lit(samples)


def _lit(samples: list[Picture]) -> list[Picture]:
    """Without the ends of fades, whose colours are mostly noise."""
    brightness = [sample.pixels[..., :3].mean() for sample in samples]
    return [sample for sample, own in zip(samples, brightness, strict=True) if own >= max(brightness) / 4]


def _numbered(frames: Iterable[Seen]) -> Iterator[tuple[int, Seen]]:
    """Each frame with the number of its shot."""
    frames, number = iter(frames), 0
    before: deque[Array] = deque(maxlen=FLASH_FRAMES + 1)
    after = deque(itertools.islice(frames, FLASH_FRAMES + 1))
    while after:
        if before and _is_cut(list(before), [seen.signature for seen in after]):
            number += 1
            before.clear()
        before.append(after[0].signature)
        yield number, after.popleft()
        after.extend(itertools.islice(frames, 1))


def _is_cut(before: list[Array], after: list[Array]) -> bool:
    if (step := _distance(before[-1], after[0])) < CUT:
        return False
    around = [_distance(*pair) for side in (before, after) for pair in itertools.pairwise(side)]
    lasting = min(itertools.starmap(_distance, itertools.product(before, after)))
    return lasting >= max(CUT, step / 2) and step >= CUT_OVER_MOTION * float(np.median(around or [0]))


class _LaterSamples:
    """Key frames ahead of the frames that are held. Those in a shot's colours count as that shot's.

    One that lies beyond a cut after all does no harm, being so like them.
    """

    def __init__(self, scout: Source) -> None:
        self._keys = (
            (scout.elapsed(frame), Seen.of(frame, scout).signature, scout.coding(frame).sample(frame))
            for frame in scout.key_frames(KEY_SPACING)
        )
        self._ahead: list[tuple[float, Array, Picture]] = []

    def like(self, signature: Array, time: float) -> list[Picture]:
        self._ahead = [key for key in self._ahead if key[0] > time]
        found: list[Picture] = []
        while len(found) < LATER_SAMPLES:
            if len(found) == len(self._ahead):
                self._ahead += itertools.islice((key for key in self._keys if key[0] > time), 1)
            if len(found) == len(self._ahead):
                break
            _, following, sample = self._ahead[len(found)]
            is_fading_in = not found and signature[0].max() < DARK
            if _distance(signature, following) > SAME_SHOT and not is_fading_in:
                break
            signature = following
            found.append(sample)
        return found
