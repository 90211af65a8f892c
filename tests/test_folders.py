"""gen-run on folders."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import huegen
from clips import panning, rgb_frames, write_clip
from huegen_cli import batch, outputs
from support import drawn_photo, encoded

RECOLOR = ["run", "recolor", "shoot", "--to", "target.png", "-o", "out"]
COMMAND = [sys.executable, "-c", "from huegen_cli.run import main; main()", *RECOLOR[1:]]
NAMES = ["a.png", "day 2/B.JPG", "day 2/写真 é.WebP"]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shoot/day 2").mkdir(parents=True)
    for seed, name in enumerate(["target.png", *(f"shoot/{name}" for name in NAMES)]):
        Image.fromarray(drawn_photo(seed=seed)).save(name)


def names_in(folder):
    return sorted(
        file.relative_to(folder).as_posix()
        for file in Path(folder).rglob("*")
        if file.is_file() and file.name != ".huegen-made"
    )


def written(printed):
    return [line.removeprefix("out/") for line in printed.out.splitlines()]


def test_the_tree_is_mirrored_and_the_rest_reported(gen):
    write_clip("shoot/clip.MKV", panning(drawn_photo(), 3))
    for name in ("notes.txt", ".hidden.jpg", "._a.png"):
        Path("shoot", name).write_text("text")
    os.mkfifo("shoot/pipe.jpg")
    Path("shoot/loop").symlink_to("..")
    printed = gen(*RECOLOR)
    assert names_in("out") == sorted([*NAMES, "clip.MKV"]) == sorted(written(printed))
    assert printed.err.splitlines() == [
        "4 files: 4 done.",
        "Not read, being neither pictures nor videos: 3 (.jpg, .txt, loop).",
    ]
    for name in NAMES:
        assert Path("out", name).read_bytes() == huegen.recolor(f"shoot/{name}", "target.png").to_bytes(
            Path(name).suffix
        )
    huegen.recolor_video("shoot/clip.MKV", "target.png", "clip.mkv")
    np.testing.assert_array_equal(rgb_frames("out/clip.MKV"), rgb_frames("clip.mkv"))


@pytest.mark.parametrize("fit_on", ["each", "all"])
def test_a_bad_file_is_named_and_the_rest_go_on(gen, fit_on):
    Path("shoot/0.jpg").write_bytes(Path("shoot/day 2/B.JPG").read_bytes()[:900])
    Path("shoot/1.mp4").write_text("text")
    Path("shoot/2.png").symlink_to("gone.png")
    errors = gen(*RECOLOR, "--fit-on", fit_on, fails=True).err.splitlines()
    assert sorted(line.split(": ")[1] for line in errors[:3]) == ["shoot/0.jpg", "shoot/1.mp4", "shoot/2.png"]
    assert errors[3:] == ["6 files: 3 done, 3 failed."]
    assert names_in("out") == NAMES


def test_a_rerun_skips_only_what_it_would_repeat(gen):
    gen(*RECOLOR)
    shutil.copytree("out", "copy")
    assert gen(*RECOLOR[:-1], "copy").err == gen(*RECOLOR).err == "3 files: 3 up to date.\n"
    Image.fromarray(drawn_photo(seed=9)).save("shoot/a.png")
    Path("out/day 2/B.JPG").write_text("my own edit")
    shutil.copy("target.png", "shoot/new.png")
    printed = gen(*RECOLOR, fails=True)
    assert written(printed) == ["new.png"]
    assert [line.partition(": exists already. Pass --overwrite")[0] for line in printed.err.splitlines()] == [
        "error: out/a.png",
        "error: out/day 2/B.JPG",
        "4 files: 1 done, 2 failed, 1 up to date.",
    ]
    assert Path("out/day 2/B.JPG").read_text() == "my own edit"
    assert written(gen(*RECOLOR, "--overwrite")) == NAMES[:2]


@pytest.mark.parametrize(
    "change",
    [
        "--strength 0.5",
        "--to #ff8800",
        "--keep-skin",
        "--quality 70",
        "--keep-private",
        "--fit-on all",
        "--mask target.png",
        "-m re.onnx",
        None,
    ],
)
def test_other_settings_make_other_results(gen, golden_model, change):
    shutil.copy(golden_model("rehistogan"), "re.onnx")
    gen(*RECOLOR)
    if change is None:
        Image.fromarray(drawn_photo(seed=9)).save("target.png")
    assert "3 files: 3 failed" in gen(*RECOLOR, *(change or "").split(), fails=True).err


def test_apply_reruns_by_its_looks_contents(gen):
    command = ["run", "apply", "shoot", "--look", "a.cube", "-o", "out"]
    write_clip("shoot/clip.mkv", panning(drawn_photo(), 3))
    huegen.Lut.identity().save("a.cube")
    gen(*command)
    assert written(gen(*command, "--codec", "h264", "--overwrite")) == ["clip.mkv"]
    huegen.fit_look("shoot/a.png", "target.png").save("a.cube")
    assert "4 failed" in gen(*command, fails=True).err


def test_two_inputs_never_share_an_output(gen, monkeypatch):
    shutil.copy("target.png", "shoot/A.PNG")
    Image.open("target.png").save("shoot/a.bmp")
    gen(*RECOLOR, "--format", "png")
    assert names_in("out") == ["A.PNG", "a.bmp.png", "a.png", "day 2/B.png", "day 2/写真 é.png"]
    shutil.copy("target.png", "a.png")
    assert (
        "two results" in gen("run", "recolor", "a.png", "shoot/a.png", *RECOLOR[3:6], "new", fails=True).err
    )
    monkeypatch.setattr(outputs, "_ignores_case", lambda folder: True)
    assert "two results" in gen(*RECOLOR[:-1], "new", fails=True).err
    assert not Path("new").exists()


def test_inputs_are_never_replaced_and_results_never_read(gen):
    before = Path("shoot/a.png").read_bytes()
    for _ in range(2):
        gen(*RECOLOR[:-1], "shoot/graded")
    assert names_in("shoot/graded") == NAMES
    Path("link").symlink_to("shoot")
    Path("linked").mkdir()
    os.link("shoot/a.png", "linked/a.png")
    for out in ("shoot", "link", "linked"):
        assert "is one of the inputs" in gen(*RECOLOR[:-1], out, "--overwrite", fails=True).err
    assert Path("shoot/a.png").read_bytes() == before


def test_what_a_format_loses_is_told(gen):
    huegen.Picture(drawn_photo() * np.uint16(257)).save("shoot/scan.tif")
    assert (
        "warning: out/scan.jpg: JPEG holds 8 of this picture's 16 bits"
        in gen(*RECOLOR, "--format", "jpg").err
    )


@pytest.mark.parametrize(("allowed", "at_once"), [(10**6, 3), (2 * 96 * 128, 2), (1, 1)])
def test_photos_overlap_as_far_as_memory_allows(gen, monkeypatch, allowed, at_once):
    inside, counts, meeting = set(), [], threading.Barrier(3)

    def save(picture, path, **_):
        inside.add(path)
        try:
            meeting.wait(0.5 if at_once < 3 else 30)
        except threading.BrokenBarrierError:
            time.sleep(0.05)
        counts.append(len(inside))
        inside.remove(path)
        path.parent.mkdir(parents=True, exist_ok=True), path.touch()

    monkeypatch.setattr(batch, "PIXELS_IN_FLIGHT", allowed)
    monkeypatch.setattr(huegen.Picture, "save", save)
    gen(*RECOLOR, "--threads", 3)
    assert max(counts) == at_once


def test_a_name_may_be_any_bytes_in_any_locale():
    shutil.copy("target.png", os.fsdecode(b"shoot/caf\xe9.png"))
    for encoding in ("utf-8:strict", "cp1252"):
        shutil.rmtree("out", ignore_errors=True)
        subprocess.run(
            COMMAND, check=True, capture_output=True, env=os.environ | {"PYTHONIOENCODING": encoding}
        )
        assert names_in("out") == names_in("shoot")


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run(COMMAND, check=True, stdout=subprocess.DEVNULL, stderr=theirs)
    assert b"/3 [" in os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("kind", ["photos", "video"])
def test_stopping_leaves_only_whole_results_and_a_rerun_goes_on(gen, kind, stop):
    shutil.rmtree("shoot"), Path("shoot").mkdir()
    for index in range(60 if kind == "photos" else 0):
        Path(f"shoot/{index}.png").write_bytes(encoded(drawn_photo(seed=index)))
    if kind == "video":
        write_clip("shoot/clip.mkv", [drawn_photo(48, 64)] * 2000)
    process = subprocess.Popen(
        COMMAND,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(Path("out").glob("[0-9]*.png" if kind == "photos" else ".huegen-*/*")):
        assert process.poll() is None
        time.sleep(0.005)
    process.send_signal(stop)
    errors = process.communicate()[1]
    assert (process.returncode, "Traceback" in errors) == (130, False)
    assert set(names_in("out")) < set(names_in("shoot"))
    gen(*RECOLOR)
    assert names_in("out") == names_in("shoot")
