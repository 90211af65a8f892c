"""Reading and writing pictures, as people really save them."""

import io
import struct

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import huegen
from huegen import imagefiles
from huegen.picture import Picture, as_picture
from support import DATA, drawn_photo, needs_data

PHOTO = drawn_photo(20, 30)
DEEP = np.random.default_rng(0).integers(0, 65536, (20, 30, 4), np.uint16)
# What a camera stores under each EXIF orientation, for an upright picture.
STORED = {
    1: lambda p: p,
    2: np.fliplr,
    3: lambda p: np.rot90(p, 2),
    4: np.flipud,
    5: lambda p: p.swapaxes(0, 1),
    6: np.rot90,
    7: lambda p: np.rot90(p, 2).swapaxes(0, 1),
    8: lambda p: np.rot90(p, -1),
}


def encoded(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def test_every_form_gives_the_same_pixels(tmp_path):
    image = Image.fromarray(PHOTO)
    image.save(path := tmp_path / "misnamed.JPG", "PNG")
    others = [encoded(image, format) for format in ("TIFF", "BMP", "PPM")]
    for source in (path, str(path), path.read_bytes(), image, PHOTO, Picture(PHOTO), *others):
        np.testing.assert_array_equal(as_picture(source), PHOTO)


@pytest.mark.parametrize("orientation", STORED)
def test_orientation_is_applied_once(tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    for format in ("PNG", "TIFF"):
        data = encoded(Image.fromarray(STORED[orientation](PHOTO)), format, exif=exif)
        as_picture(data).save(tmp_path / "again.png")
        for source in (data, Image.open(io.BytesIO(data)), tmp_path / "again.png"):
            np.testing.assert_array_equal(as_picture(source), PHOTO)
    tags = [cv2.IMAGE_METADATA_EXIF], [np.frombuffer(exif.tobytes()[6:], np.uint8)]
    deep = cv2.imencodeWithMetadata(
        ".png", np.ascontiguousarray(STORED[orientation](DEEP[..., 2::-1])), *tags
    )[1]
    np.testing.assert_array_equal(as_picture(bytes(deep)), DEEP[..., :3])


@pytest.mark.parametrize(("mode", "channels"), [("1", 3), ("L", 3), ("P", 3), ("CMYK", 3), ("LA", 4)])
def test_other_modes_become_rgb(mode, channels):
    image = Image.fromarray(PHOTO).convert(mode)
    expected = np.asarray(image.convert("RGBA"))[..., :channels]
    np.testing.assert_array_equal(as_picture(encoded(image, "TIFF")), expected)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [3, 4])
def test_16_bits_survive(tmp_path, suffix, channels):
    Picture(DEEP[..., :channels]).save(path := tmp_path / f"deep{suffix}")
    np.testing.assert_array_equal(as_picture(path), DEEP[..., :channels])
    np.testing.assert_array_equal(Image.open(path), DEEP[..., :channels] >> 8)


def test_16_bit_grey_is_not_clipped():
    np.testing.assert_array_equal(as_picture(encoded(Image.fromarray(DEEP[..., 0]))), DEEP[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("pixels", "name", "cause"),
    [
        (np.dstack([PHOTO, PHOTO[..., 0]]), "a.jpg", "transparency"),
        (PHOTO, "a.psd", "unknown picture format"),
    ],
)
def test_a_save_that_cannot_work_writes_nothing(tmp_path, pixels, name, cause):
    with pytest.raises(huegen.PictureError, match=f"{name}: .*{cause}"):
        Picture(pixels).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def claiming_to_be_huge():
    data = bytearray(encoded(Image.fromarray(PHOTO), "BMP"))
    struct.pack_into("<ii", data, 18, 13_000, 13_000)
    return bytes(data)


BAD_FILES = {
    "empty": (b"", "not a picture"),
    "text": (b"<html>Not found</html>", "not a picture"),
    "truncated": (encoded(Image.fromarray(drawn_photo()), "JPEG")[:1200], "truncated"),
    "huge": (claiming_to_be_huge(), "million pixels"),
    "animated": (
        encoded(Image.fromarray(PHOTO), "GIF", save_all=True, append_images=[Image.fromarray(~PHOTO)]),
        "several frames",
    ),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_named(tmp_path, kind):
    contents, cause = BAD_FILES[kind]
    (tmp_path / "bad.jpg").write_bytes(contents)
    with pytest.raises(huegen.PictureError, match=rf"bad\.jpg: .*{cause}"):
        as_picture(tmp_path / "bad.jpg")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (PHOTO.transpose(2, 0, 1), "channels last"),
        (PHOTO.astype(float), r"\[0, 1\]"),
        (np.full((2, 2, 3), np.nan), r"\[0, 1\]"),
        (PHOTO.astype(int), "ambiguous"),
        (PHOTO[:0], "not a picture"),
    ],
)
def test_an_ambiguous_array_is_refused(array, cause):
    with pytest.raises(huegen.PictureError, match=cause):
        as_picture(array)


@needs_data
@pytest.mark.parametrize("name", ["adobe-rgb", "display-p3", "prophoto"])
def test_a_profile_is_honoured_and_kept(tmp_path, name):
    from PIL import ImageCms

    image = Image.open(path := DATA / "formats" / "icc" / f"{name}.jpg")
    profile = image.info["icc_profile"]
    srgb = ImageCms.profileToProfile(image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), 1)
    np.testing.assert_allclose(huegen.histogram(path), huegen.histogram(np.asarray(srgb)), atol=1e-6)
    for depth, suffix in ((np.uint8, ".jpg"), (np.uint16, ".png")):
        Picture(PHOTO.astype(depth), as_picture(path).profile).save(saved := tmp_path / f"out{suffix}")
        assert Image.open(saved).info["icc_profile"] == profile


@needs_data
def test_public_test_files_open_or_are_refused_by_name():
    files = [file for file in (DATA / "formats").rglob("*") if file.suffix in imagefiles.PICTURE_SUFFIXES]
    refused = {}
    for file in files:
        try:
            assert as_picture(file).pixels.shape[2] in (3, 4)
        except huegen.PictureError as error:
            refused[file] = str(error)
    assert len(files) > 50
    for file, message in refused.items():
        assert message.startswith(str(file))
        assert file.name.startswith("x") or "several frames" in message  # PngSuite's x files are corrupt
