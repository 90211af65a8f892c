"""Other people's test files, through the command and through Python. These need the shared data."""

import itertools

import av
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps, ImageSequence

import huegen
from huegen import Picture
from huegen.imagefiles.formats import PICTURE_SUFFIXES
from support import DATA, drawn_photo, needs_data, psnr, shown_in_srgb

pytestmark = needs_data
FORMATS = DATA / "formats"
FILES = sorted(file for file in FORMATS.rglob("*") if file.suffix in PICTURE_SUFFIXES)
TARGET = DATA / "samples" / "sunset.jpg"


def is_deep(file):
    return file.stem.endswith("16") or file.stem in ("rgb10", "rgb16-photo")


def with_alpha(samples):
    samples = np.dstack([samples, np.ones(samples.shape[:2])])
    return samples[..., [0, 0, 0, 1] if samples.shape[2] < 4 else [0, 1, 2, 3]]


def reference(file):
    """Each frame as RGBA in [0, 1], by another road than huegen's where there is one."""
    if is_deep(file) and file.parent.name == "heic":
        return [with_alpha(np.asarray(pillow_heif.open_heif(file, False)) / (1023 << 6))]
    if file.parent.name == "heic":
        images = sorted(pillow_heif.open_heif(file), key=lambda image: not image.info["primary"])
        return [np.asarray(image.to_pillow().convert("RGBA")) / 255 for image in images]
    if is_deep(file):
        with av.open(str(file)) as container:
            return [next(container.decode(video=0)).to_ndarray(format="rgba64le") / 65535]
    if file.suffix == ".png" and file.stem != "exif2c08":
        return [with_alpha(imagecodecs.png_decode(file.read_bytes()) / 255)]
    image = Image.open(file)
    if image.mode in ("CMYK", "L") and "icc_profile" in image.info:
        return [np.asarray(Image.fromarray(shown_in_srgb(file)).convert("RGBA")) / 255]
    frames = [
        np.asarray(ImageOps.exif_transpose(frame).convert("RGBA")) / 255
        for frame in ImageSequence.Iterator(image)
    ]
    return frames[: 1 if file.name == "display-p3.mpo" else None]  # its second picture is a gain map


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_strength_0_gives_back_each_picture(file):
    picture = huegen.recolor(file, "#ff8800", strength=0)
    again = Picture.open(picture.to_bytes("png" if picture.is_animated else "tif"))
    assert again.pixels.dtype == (np.uint16 if is_deep(file) else np.uint8)
    for frame, expected in zip(again.frames, reference(file), strict=True):
        found = frame.pixels / np.iinfo(frame.pixels.dtype).max
        assert found.shape[2] == 4 or (expected[..., 3] == 1).all()
        np.testing.assert_allclose(found, expected[..., : found.shape[2]], atol=1e-5)


def test_the_command_writes_what_python_does(gen, tmp_path):
    assert (
        f"{len(FILES)} files: {len(FILES)} done"
        in gen("run", "recolor", FORMATS, "--to", TARGET, "-o", tmp_path).err
    )
    target = huegen.histogram(TARGET)
    for file in FILES:
        expected = huegen.recolor(file, target).to_bytes(file.suffix)
        assert (tmp_path / file.relative_to(FORMATS)).read_bytes() == expected, file


@pytest.mark.parametrize(("folder", "least"), [("exif", 30), ("icc", 30)])
def test_copies_of_one_photo_agree(folder, least):
    files = sorted((FORMATS / folder).iterdir())
    results = [shown_in_srgb(huegen.recolor(file, TARGET).to_bytes("png")) for file in files]
    for (file, result), (other_file, other) in itertools.combinations(zip(files, results, strict=True), 2):
        before = psnr(shown_in_srgb(file), shown_in_srgb(other_file))  # their own JPEG noise and numerals
        print(before, psnr(result, other))
        assert psnr(result, other) > before - 3
    assert psnr(results[0], shown_in_srgb(files[0])) < 28
    as_targets = [huegen.recolor(drawn_photo(), file).pixels for file in files]
    assert min(psnr(each, as_targets[0]) for each in as_targets) > least


@pytest.mark.parametrize(
    "file", sorted(FORMATS.glob("*/*.gpl")) + sorted(FORMATS.glob("*/*.hex")), ids=lambda file: file.name
)
def test_each_palette_works_in_both(gen, tmp_path, file):
    Picture(drawn_photo()).save(photo := tmp_path / "in.png")
    gen("run", "recolor", photo, "--to", file, "-o", tmp_path / "out.png")
    listed = ",".join(file.with_suffix(".hex").read_text().split())
    np.testing.assert_array_equal(Picture.open(tmp_path / "out.png"), huegen.recolor(photo, listed))


@pytest.mark.parametrize("file", sorted(FORMATS.glob("luts/*.cube")), ids=lambda file: file.name)
def test_each_cube_works_in_both(gen, tmp_path, file):
    Picture(drawn_photo()).save(photo := tmp_path / "in.png")
    gen("run", "apply", photo, "--look", file, "-o", tmp_path / "out.png")
    np.testing.assert_array_equal(Picture.open(tmp_path / "out.png"), huegen.Lut.load(file).apply(photo))
