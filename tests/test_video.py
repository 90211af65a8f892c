"""Video in, video out."""

import weakref

import av
import numpy as np
import pytest

import huegen
from clips import RATE, decoded, panning, planes, rgb_frames, write_clip
from huegen import VideoOptions
from huegen.video import shots
from huegen.video.source import open_source
from support import drawn_photo, psnr

SCENE, OTHER = drawn_photo(64, 256, 1), drawn_photo(64, 256, 2) // np.uint8([1, 2, 3])
TARGET = drawn_photo(seed=5)
FRAMES = panning(SCENE, 6)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def look():
    return huegen.fit_look(SCENE, TARGET, match_tone=True)


def shot_lengths(path):
    with open_source(path) as source, open_source(path) as scout:
        return [sum(1 for _ in shot.frames) for shot in shots.shots(source, scout)]


@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize(
    ("format", "colorspace"),
    [
        ("yuv420p", 1),
        ("yuv420p", 6),
        ("yuv422p10le", 1),
        ("yuv444p", 2),
        ("yuv420p10le", 1),
        ("yuva444p16le", 1),
    ],
)
def test_frames_get_what_a_picture_would(look, format, colorspace, color_range):
    write_clip("in.mkv", FRAMES[:2], format=format, colorspace=colorspace, color_range=color_range)
    look.apply_video("in.mkv", "out.mkv")
    before, after = rgb_frames("in.mkv"), rgb_frames("out.mkv")
    assert psnr(after, 255 * look.map(before / 255)) > (46 if "444p16" in format else 39)
    assert psnr(after, before) < 25
    frame = decoded("out.mkv")[0]
    assert (frame.format.name, frame.colorspace, frame.color_range) == (format, colorspace, color_range)


@pytest.mark.parametrize("format", ["yuv420p", "yuva420p", "yuv422p10le"])
def test_strength_0_in_a_lossless_codec_changes_nothing(format):
    frames = [np.dstack([frame, frame[..., 0]])[:63, :95].copy() for frame in FRAMES]
    huegen.recolor_video(write_clip("in.mkv", frames, format=format), TARGET, "out.mkv", strength=0)
    for before, after in zip(decoded("in.mkv"), decoded("out.mkv"), strict=True):
        np.testing.assert_equal(planes(after), planes(before))


@pytest.mark.parametrize(
    ("codec", "format", "suffix"),
    [
        ("png", "rgb24", "mov"),
        ("mjpeg", "yuvj420p", "avi"),
        ("ffv1", "gray", "mkv"),
        ("mpeg2video", "yuv420p", "mts"),
        ("ffv1", "yuv411p", "mkv"),
    ],
)
def test_other_layouts_keep_their_colours(codec, format, suffix):
    source = write_clip(f"in.{suffix}", FRAMES, codec, format, color_range=2 if "j" in format else 0)
    huegen.Lut.identity().apply_video(source, "out.mp4", options=VideoOptions(crf=5))
    assert psnr(rgb_frames("out.mp4"), rgb_frames(source)) > 38
    assert decoded("out.mp4")[0].time < 0.1


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv"])
def test_all_but_the_colours_is_kept(look, suffix):
    times = [0, 40, 50, 300, 333, 400]
    tags = {
        "color_primaries": 1,
        "color_trc": 13,
        "colorspace": 1,
        "color_range": 2,
        "sample_aspect_ratio": 2,
    }
    write_clip("in.mov", FRAMES, "libx264", "yuv420p10le", times, "aac", rotation=90, **tags)
    look.apply_video("in.mov", out := f"out.{suffix}")
    frames = decoded(out)
    assert [round(1000 * (frame.time - frames[0].time)) for frame in frames] == times
    matrices = (bytes(decoded(path)[0].side_data["DISPLAYMATRIX"]) for path in ("in.mov", out))
    assert next(matrices) == next(matrices)
    with av.open(out) as result, av.open("in.mov") as source:
        decoder = result.streams.video[0].codec_context
        assert {tag: getattr(decoder, tag) for tag in tags} == tags
        assert (decoder.name, decoder.pix_fmt) == ("h264", "yuv420p10le")
        assert suffix == "mkv" or result.duration == source.duration
        assert [bytes(each) for each in result.demux(audio=0)] == [
            bytes(each) for each in source.demux(audio=0)
        ]


@pytest.mark.parametrize(
    ("codec", "suffix", "found"),
    [
        (None, "webm", "vp9"),
        ("hevc", "mp4", "hevc"),
        ("av1", "mkv", "av1"),
        ("prores", "mov", "prores"),
        ("mpeg4", "mp4", "mpeg4"),
    ],
)
def test_the_codec_can_be_chosen_and_the_sound_follows(look, codec, suffix, found):
    write_clip("in.mkv", FRAMES, audio="pcm_s16le")
    look.apply_video("in.mkv", out := f"out.{suffix}", options=VideoOptions(codec))
    with av.open(out) as result:
        assert result.streams.video[0].codec_context.codec.canonical_name == found
    assert psnr(rgb_frames(out), 255 * look.map(rgb_frames("in.mkv") / 255)) > 30
    assert sum(frame.samples for frame in decoded(out, "audio")) == pytest.approx(48000 * 6 / RATE, abs=1100)


def test_the_quality_can_be_chosen(look, tmp_path):
    for crf in (10, 35):
        look.apply_video(
            write_clip("in.mkv", FRAMES), f"{crf}.mp4", options=VideoOptions(crf=crf, preset="fast")
        )
    assert (tmp_path / "10.mp4").stat().st_size > 2 * (tmp_path / "35.mp4").stat().st_size


def test_an_avi_with_reordered_frames_keeps_its_timing(look):
    look.apply_video(write_clip("in.avi", panning(SCENE, 12), "libx264", max_b_frames=2), "out.mp4")
    assert [round(RATE * frame.time, 3) for frame in decoded("out.mp4")] == list(range(12))


def test_odd_sizes_are_kept(look):
    look.apply_video(write_clip("in.mkv", [frame[:63, :95].copy() for frame in FRAMES]), "out.mp4")
    assert rgb_frames("out.mp4").shape == (6, 63, 95, 3)


@pytest.mark.parametrize("keep_private", [False, True])
def test_location_and_serial_numbers_go_unless_asked_for(look, tmp_path, keep_private):
    public = {"copyright": "© Studio", "com.apple.quicktime.make": "Maker"}
    private = {
        "location": "+12.3456+065.4321/",
        "com.apple.quicktime.location.ISO6709": "+12.3456+065.4321/",
        "com.maker.serial": "S-98765",
    }
    write_clip("in.mov", FRAMES, "libx264", tags=public | private)
    look.apply_video("in.mov", "out.mov", options=VideoOptions(keep_private=keep_private))
    with av.open("out.mov") as result:
        assert result.metadata.items() >= public.items()
        assert [key in result.metadata for key in private] == [keep_private] * 3
    assert any(text in (tmp_path / "out.mov").read_bytes() for text in (b"12.3456", b"98765")) == keep_private


def test_a_wide_gamut_is_honoured(look):
    write_clip("in.mkv", FRAMES[:1], format="yuv444p10le", colorspace=1, color_primaries=9, color_trc=1)
    look.apply_video("in.mkv", "out.mkv")
    before, after = (
        huegen.Picture(rgb_frames(name)[0] / 255, huegen.profiles.coded_profile(9, 1))
        for name in ("in.mkv", "out.mkv")
    )
    assert psnr(255 * after.pixels, 255 * look.apply(before).pixels) > 45
    assert psnr(255 * after.pixels, 255 * look.map(before.pixels)) < 40
    assert decoded("out.mkv")[0].color_primaries == 9


@pytest.mark.parametrize("per", ["shot", "clip"])
def test_a_colour_changes_only_at_a_cut(per):
    frames = panning(SCENE, 70) + panning(OTHER, 9)
    for frame in frames:
        frame[:8, :8] = 150, 120, 90
    huegen.recolor_video(write_clip("in.mkv", frames), TARGET, "out.mkv", per=per)
    patch = rgb_frames("out.mkv")[:, 2, 2]
    assert np.flatnonzero(np.diff(patch, axis=0).any(axis=1)).tolist() == ([69] if per == "shot" else [])


def test_cuts_are_told_from_flashes_fades_and_motion(tmp_path):
    steady, other = panning(SCENE, 12), panning(OTHER, 12)
    flash = [*steady[:5], 255 - (255 - steady[5]) // 3, *steady[6:]]
    fade = [(frame * (index / 11)).astype(np.uint8) for index, frame in enumerate(steady)]
    bars = (
        np.uint8([[255, 0, 0], [0, 255, 255], [255, 255, 0], [0, 0, 255]]).repeat(64, 0)[None].repeat(64, 0)
    )
    for frames, lengths in (
        (steady + other + steady[:1], [12, 12, 1]),
        (steady[:1] + other, [1, 12]),
        (flash, [12]),
        (fade, [12]),
        (panning(SCENE, 12, step=12), [12]),
        (panning(bars, 50, step=3), [50]),
    ):
        assert shot_lengths(write_clip(tmp_path / "in.mkv", frames)) == lengths


def test_a_long_shot_is_fitted_beyond_its_opening(tmp_path):
    """It fades in for longer than frames are held."""
    frames = [(FRAMES[0] * min(1, (index / 100) ** 4)).astype(np.uint8) for index in range(250)]
    path = write_clip(tmp_path / "in.mp4", frames + panning(OTHER, 100), "libx264", gop_size=RATE)
    with open_source(path) as source, open_source(path) as scout:
        samples = next(shots.shots(source, scout)).samples
    assert max(psnr(255 * sample.pixels, FRAMES[0][::2, ::2]) for sample in samples) > 30
    assert min(sample.pixels[..., 2].mean() / sample.pixels[..., 0].mean() for sample in samples) > 0.6


@pytest.mark.parametrize("seed", range(4))
def test_a_still_scene_with_noise_does_not_flicker(seed):
    rng = np.random.default_rng(seed)
    still = drawn_photo(96, 128, seed) * 0.7 + 40
    frames = [(still + rng.normal(0, 5, still.shape)).clip(0, 255).astype(np.uint8) for _ in range(12)]
    huegen.recolor_video(write_clip("in.mkv", frames), drawn_photo(seed=seed + 5), "out.mkv")
    before, after = (np.diff(rgb_frames(name), axis=0) for name in ("in.mkv", "out.mkv"))
    assert np.abs(after).mean() <= 1.2 * np.abs(before).mean()
    assert after.std(axis=3).mean() <= 1.2 * before.std(axis=3).mean()  # in chroma alone


def test_only_a_shots_opening_is_held(monkeypatch):
    alive, counts, signed = weakref.WeakSet(), [], shots.Seen.of

    def watched(frame, source):
        alive.add(seen := signed(frame, source))
        return seen

    monkeypatch.setattr(shots.Seen, "of", watched)
    write_clip("in.mkv", FRAMES[:1] * 300)
    huegen.recolor_video("in.mkv", TARGET, "out.mkv", progress=lambda share: counts.append(len(alive)))
    assert len(counts) == 300
    assert max(counts) < 70


def test_a_rehistogan_recolours_video_through_its_look(golden_model):
    model = huegen.load(golden_model("rehistogan"), "cpu")
    model.recolor_video(write_clip("in.mkv", FRAMES[:1] * 3), TARGET, "out.mkv")
    first, *others = rgb_frames("out.mkv")
    assert psnr(first, FRAMES[0]) < 30
    np.testing.assert_array_equal(others, [first, first])


def cut_short(path):
    write_clip(path, panning(SCENE, 40), "libx264")
    path.write_bytes(path.read_bytes()[:-1500])


def playlist(path):
    write_clip(path.with_name("other.mkv"), FRAMES)
    path.write_text("ffconcat version 1.0\nfile other.mkv\n")


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (lambda path: None, {}, "in.mp4: cannot be read"),
        (lambda path: path.write_text("<html>"), {}, "in.mp4: cannot be read"),
        (cut_short, {}, "in.mp4: cannot be read"),
        (playlist, {}, "in.mp4: cannot be read"),
        (lambda path: write_clip(path, FRAMES, "libx264", color_trc=16), {}, r"in.mp4: .*HDR \(PQ\)"),
        (lambda path: write_clip(path, FRAMES, "libx264", color_trc=18), {}, r"in.mp4: .*HDR \(HLG\)"),
        (
            lambda path: write_clip(path, FRAMES, "ffv1", "yuva420p"),
            {"options": VideoOptions("h264")},
            "out.mp4: .*transparency",
        ),
        (None, {"options": VideoOptions("prores")}, "out.mp4: cannot hold the codec"),
        (None, {"options": VideoOptions("nonsense")}, "out.mp4: cannot hold the codec"),
        (None, {"options": VideoOptions(preset="nonsense")}, "out.mp4: cannot be encoded"),
        (None, {"mask": FRAMES[0]}, "in.mp4: .*mask"),
        (None, {"out": "out.png"}, "out.png: unknown video format"),
        (None, {"out": "in.mp4"}, "in.mp4: is the input"),
    ],
)
def test_a_failure_is_named_and_leaves_nothing(tmp_path, make, settings, message):
    (make or (lambda path: write_clip(path, FRAMES, "libx264")))(tmp_path / "in.mp4")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(huegen.VideoError, match=message):
        huegen.recolor_video("in.mp4", TARGET, **{"out": "out.mp4"} | settings)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_lost_depth_is_told(look):
    with pytest.warns(huegen.LossWarning, match="10 of this video's 12 bits"):
        look.apply_video(
            write_clip("in.mkv", FRAMES, format="yuv420p12le"), "out.mp4", options=VideoOptions("h264")
        )
