"""Making and reading small videos, through PyAV alone."""

from fractions import Fraction

import av
import numpy as np

RATE = 25


def write_clip(path, frames, codec="ffv1", format="yuv420p", times=None, audio=None, **settings):
    """RGB frames, at `times` in milliseconds. Settings are tags, a rotation, or the encoder's own."""
    flags = {"movflags": "use_metadata_tags+faststart"} if str(path).endswith((".mov", ".mp4")) else {}
    with av.open(str(path), "w", container_options=flags) as container:
        container.metadata.update(settings.pop("tags", {}))
        stream = container.add_stream(codec, RATE, settings.pop("options", {}))
        if "rotation" in settings:
            stream.set_display_rotation(settings.pop("rotation"), hflip=True)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt, encoder.time_base = format, Fraction(1, 1000 if times else RATE)
        for name, value in settings.items():
            setattr(encoder, name, value)
        sound = audio and container.add_stream(audio, 48000, layout="stereo")
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.shape[2] == 3 else "rgba")
            frame = frame.reformat(
                format=format, dst_colorspace=_matrix(encoder), dst_color_range=encoder.color_range
            )
            frame.pts, frame.time_base = times[index] if times else index, encoder.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            wave = np.sin(np.arange(48000 * len(frames) // RATE, dtype=np.float32) / 20) / 2
            samples = av.AudioFrame.from_ndarray(np.stack([wave, wave]), "fltp", "stereo")
            samples.sample_rate, samples.pts = 48000, 0
            container.mux(sound.encode(samples) + sound.encode())
    return path


def _matrix(tagged):
    return "ITU709" if tagged.colorspace == 1 else "ITU601"


def decoded(path, kind="video"):
    with av.open(str(path)) as container:
        return list(container.decode(**{kind: 0}))


def rgb_frames(path):
    """As floats from 0 to 255, without swscale's 8-bit short cuts."""
    return np.stack(
        [frame.to_ndarray(format="gbrp16le", src_colorspace=_matrix(frame)) / 257 for frame in decoded(path)]
    )


def planes(frame):
    size = 1 if frame.format.components[0].bits == 8 else 2
    return [
        np.frombuffer(plane, f"u{size}").reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes
    ]


def panning(photo, count, width=96, step=1):
    return [np.ascontiguousarray(photo[:, step * index : step * index + width]) for index in range(count)]
