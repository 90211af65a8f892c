"""What a result says about itself: credits and the camera stay, and what is private or stale goes."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

import huegen
from huegen import Picture
from support import drawn_photo, encoded, exif_with

PHOTO = drawn_photo(32, 48)
CREDIT = "© Studio Åland 写真"
EXIF = exif_with(
    {
        Base.Make: "Maker",
        Base.Copyright: CREDIT.encode(),
        Base.Orientation: 6,
        0xC62F: "SECRET-camera",
        IFD.Exif: {
            Base.DateTimeOriginal: "2020:01:02 03:04:05",
            Base.ExposureTime: IFDRational(1, 250),
            Base.ExposureBiasValue: IFDRational(-2, 3),
            Base.BodySerialNumber: "PRIVATE-body",
            Base.LensSerialNumber: "PRIVATE-lens",
            Base.MakerNote: b"SECRET-note",
            Base.ExifImageWidth: 48,
        },
        IFD.GPSInfo: {
            GPS.GPSLatitudeRef: "N",
            GPS.GPSLatitude: (60.0, 6.0, 1.5),
            GPS.GPSMapDatum: "PRIVATE-gps",
        },
    }
)
XMP = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
 xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:e="http://ns.adobe.com/exif/1.0/"
 xmlns:tiff="http://ns.adobe.com/tiff/1.0/" xmlns:ps="http://ns.adobe.com/photoshop/1.0/"
 xmlns:xmp="http://ns.adobe.com/xap/1.0/" e:GPSLatitude="PRIVATE-latitude" tiff:Orientation="6"
 xmp:Rating="4">
<ps:City>PRIVATE-city</ps:City><xmp:Thumbnails>SECRET-thumbnail</xmp:Thumbnails><!-- SECRET-comment -->
<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">{CREDIT} &amp; co</rdf:li></rdf:Alt></dc:rights>
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()
FROM_A_CAMERA = encoded(PHOTO, "JPEG", exif=EXIF, xmp=XMP, dpi=(300, 300))


def opened(data):
    is_heic = data[4:12].startswith(b"ftyphei")
    return pillow_heif.open_heif(data).to_pillow() if is_heic else Image.open(io.BytesIO(data))


@pytest.mark.parametrize("keep_private", [False, True])
@pytest.mark.parametrize("format", ["jpg", "png", "tif", "webp", "avif", "heic", "16-bit png", "16-bit tif"])
def test_tags_go_through_every_format(format, keep_private):
    result = huegen.recolor(FROM_A_CAMERA, "#ff8800")
    if format.startswith("16"):
        result = Picture(result.pixels * np.uint16(257), None, result.tags)
    format = format.split()[-1]
    data = Picture.open(result.to_bytes(format, keep_private=True)).to_bytes(
        format, keep_private=keep_private
    )
    image = opened(data)
    exif = image.getexif()
    camera = exif.get_ifd(IFD.Exif)
    assert image.size == (32, 48)
    assert (exif[Base.Make], exif[Base.Copyright].encode("latin-1").decode()) == ("Maker", CREDIT)
    assert (camera[Base.DateTimeOriginal], camera[Base.ExposureTime]) == ("2020:01:02 03:04:05", 1 / 250)
    assert camera[Base.ExposureBiasValue] == pytest.approx(-2 / 3)
    assert exif.get(Base.Orientation, 1) == 1
    assert Base.ExifImageWidth not in camera
    assert f"{CREDIT} &amp; co".encode() in image.info["xmp"]
    assert b'xmp:Rating="4"' in image.info["xmp"]
    assert b"Orientation" not in image.info["xmp"]
    assert b"SECRET" not in data
    assert data.count(b"PRIVATE") == (5 if keep_private else 0)
    assert exif.get_ifd(IFD.GPSInfo).get(GPS.GPSLatitude) == ((60, 6, 1.5) if keep_private else None)
    if format in ("jpg", "png", "tif"):
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_the_old_thumbnail_is_left_behind():
    thumbnail = encoded(PHOTO[:8, :8], "JPEG")
    entries = struct.pack("<HHII", Base.JpegIFOffset, 4, 1, 56) + struct.pack(
        "<HHII", Base.JpegIFByteCount, 4, 1, len(thumbnail)
    )
    exif = (
        b"Exif\0\0II*\0"
        + struct.pack("<IHHHI4sIH", 8, 1, Base.Make, 2, 4, b"Cam", 26, 2)
        + entries
        + bytes(4)
        + thumbnail
    )
    data = encoded(PHOTO, "JPEG", exif=exif)
    assert opened(data).getexif().get_ifd(IFD.IFD1)
    result = Picture.open(data).to_bytes("jpg", keep_private=True)
    assert (result.count(b"\xff\xd8\xff"), opened(result).getexif()[Base.Make]) == (1, "Cam")


def test_credits_outside_exif_are_kept():
    record = b"\x1c\x02\x74" + struct.pack(">H", len(CREDIT.encode())) + CREDIT.encode()
    block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(record)) + record
    with_iptc = encoded(PHOTO, "JPEG", extra=b"\xff\xed" + struct.pack(">H", len(block) + 2) + block)
    text = PngImagePlugin.PngInfo()
    text.add_text("Copyright", CREDIT)
    for data in (with_iptc, encoded(PHOTO, pnginfo=text)):
        assert opened(Picture.open(data).to_bytes("png")).info["Copyright"] == CREDIT


def test_a_png_keeps_its_gamma():
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    assert opened(Picture.open(encoded(PHOTO, pnginfo=chunks)).to_bytes("png")).info["gamma"] == 1


@pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")
def test_damaged_tags_do_not_cost_the_photo():
    rng = np.random.default_rng(0)
    bomb = b'<!DOCTYPE a [<!ENTITY a "aaaa">]><a>&a;</a>'
    for _ in range(300):
        exif, xmp = (np.frombuffer(data, np.uint8).copy() for data in (EXIF, XMP))
        exif[rng.integers(6, len(exif), size=4)] = rng.integers(16, size=4)
        xmp[rng.integers(len(xmp))] = rng.integers(256)
        data = encoded(
            PHOTO, "JPEG", exif=exif.tobytes(), xmp=rng.choice([xmp.tobytes(), bomb], p=[0.9, 0.1])
        )
        for format in ("jpg", "tif"):
            assert sorted(opened(Picture.open(data).to_bytes(format, keep_private=True)).size) == [32, 48]
