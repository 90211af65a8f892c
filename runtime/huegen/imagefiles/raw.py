"""Camera RAW, developed by LibRaw into 16-bit sRGB with the camera's white balance."""

from PIL import Image

from huegen.imagefiles import DAMAGE
from huegen.imagefiles.base import Reading
from huegen.imagefiles.tags import Tags
from huegen.picture import Picture, checked_pixels

_SRGB_CURVE = (2.4, 12.92)


def read(reading: Reading) -> list[Picture]:
    rawpy = reading.library("rawpy", "camera RAW")
    try:
        with rawpy.RawPy() as raw:
            reading.file.seek(0)
            raw.open_buffer(reading.file)
            reading.admit(raw.sizes.raw_width * raw.sizes.raw_height)
            pixels = raw.postprocess(use_camera_wb=True, output_bps=16, gamma=_SRGB_CURVE)
    except rawpy.LibRawError as error:
        raise NotImplementedError("it is camera RAW that is damaged, or that LibRaw does not know") from error
    return [Picture(checked_pixels(pixels, reading.name), None, _tags(reading))]


def _tags(reading: Reading) -> Tags:
    """Of those that are laid out as TIFF."""
    exif = Image.Exif()
    try:
        reading.file.seek(0)
        exif.load_from_fp(reading.file)
        return Tags.of_exif(exif)
    except DAMAGE:
        return Tags()
