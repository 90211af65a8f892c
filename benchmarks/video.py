"""What recolouring adds to a 1080p transcode, and to the flicker of a still scene. Needs the ffmpeg command.

python benchmarks/video.py PHOTO_12MP.jpg TARGET.jpg
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import av
import numpy as np

import huegen

X264 = "-c:v libx264 -preset veryfast -crf 20"
STILL = "format=yuv420p,loop=-1:1,setpts=N/30/TB"
ROUNDS = 3


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *arguments], check=True)


def made_clips(photo, folder):
    """Ten seconds each."""
    pan = f"{STILL},crop=1920:1080:200+3*n:600+n,noise=alls=6:allf=t"
    sources = {
        "a pan with grain": ["-i", photo, "-vf", pan],
        "the same with a cut every 2 s": [
            "-i",
            photo,
            "-vf",
            f"{pan},hue=h=120*floor(t/2):b=mod(floor(t/2)\\,2)",
        ],
        "FFmpeg's testsrc2": ["-f", "lavfi", "-i", "testsrc2=1920x1080:30"],
    }
    for index, (name, source) in enumerate(sources.items()):
        ffmpeg(*source, "-r", "30", "-t", "10", *X264.split(), clip := folder / f"{index}.mp4")
        yield name, clip


def seconds(contenders):
    """They take turns, and the median counts."""
    times = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, call in contenders.items():
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return [statistics.median(each) for each in times.values()]


def time_clip(clip, target, out):
    command = ["gen-run", "recolor", clip, "--to", target, "-o", out, "--overwrite"]
    return seconds(
        {
            "ffmpeg": lambda: ffmpeg("-i", clip, *X264.split(), out),
            "command": lambda: subprocess.run(command, check=True, capture_output=True),
            "python": lambda: huegen.recolor_video(clip, target, out),
        }
    )


def flicker(path):
    """The mean change from frame to frame: of red, green and blue, and of chroma alone."""
    with av.open(str(path)) as container:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    changes = np.diff(frames.astype(np.float32), axis=0)
    return np.array([np.abs(changes).mean(), changes.std(axis=3).mean()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("target", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("| clip | ffmpeg | `gen-run recolor` | `huegen.recolor_video` |\n|---|---|---|---|")
        for label, clip in made_clips(options.photo, folder):
            plain, *ours = time_clip(clip, options.target, folder / "out.mp4")
            print(
                f"| {label} | {plain:.1f} s |", *(f"{each:.1f} s, {each / plain - 1:+.0%} |" for each in ours)
            )
        still, out = folder / "still.mkv", folder / "out.mkv"
        noisy = f"scale=960:540,{STILL},noise=alls=6:allf=t"
        ffmpeg("-i", options.photo, "-vf", noisy, "-r", "30", "-t", "1", "-c:v", "ffv1", still)
        huegen.recolor_video(still, options.target, out)
        print(
            "\nFlicker over the input's, losslessly: {:.2f}, in chroma {:.2f}".format(
                *flicker(out) / flicker(still)
            )
        )


if __name__ == "__main__":
    main()
