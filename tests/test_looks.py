"""Applying and fitting looks, and carrying a small result to full size."""

from types import SimpleNamespace

import numpy as np
import pytest

import twins
from huegen import BilateralGrid, Lut, Picture, SettingsError, Transfer
from huegen.arrays import to_depth, to_floats
from huegen.fitting import fit_monge_kantorovitch
from huegen.native.cpu import Cpu
from huegen.transfer import METHODS, Prediction
from huegen.video.planes import INERTIA, REACH, Coding, Layout, Shifter
from support import GOLDEN, ISAS, drawn_photo

HALF_A_LEVEL = {np.uint8: 0.51 / 255, np.uint16: 0.6 / 65535, np.float32: 2e-6}


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("dtype", HALF_A_LEVEL)
def test_looks_match_their_twins(device, dtype, channels):
    rng = np.random.default_rng(0)
    pixels = to_depth(rng.random((13, 21, channels)), dtype)
    pixels[0, :8, :3] = to_depth(
        np.indices((2, 2, 2)).reshape(3, 8).T / 1, dtype
    )  # the cube's corners and ties
    lut = Lut(rng.random((5, 5, 5, 3), np.float32))
    grid = BilateralGrid(np.eye(4, 3) + 0.2 * rng.standard_normal((3, 2, 5, 4, 3)))
    rgb = to_floats(pixels[..., :3]).astype(np.float64)
    for look, expected in (lut, twins.apply_lut(lut.table, rgb)), (grid, twins.apply_grid(grid.cells, rgb)):
        found = np.asarray(look.apply(pixels, device=device))
        assert found.dtype == dtype
        np.testing.assert_allclose(to_floats(found[..., :3]), expected, atol=HALF_A_LEVEL[dtype], rtol=0)
        np.testing.assert_array_equal(found[..., 3:], pixels[..., 3:])


class Plane(bytearray):
    """As PyAV's: a buffer whose rows are longer than its width."""

    def __init__(self, samples):
        super().__init__(np.pad(samples, [(0, 0), (0, 3)]).tobytes())
        self.height, self.width = samples.shape


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("size", [(1, 1), (4, 128), (5, 259)])
@pytest.mark.parametrize("format", ["yuv420p", "yuv444p", "yuv422p10le", "yuv444p16le"])
def test_shifting_planes_matches_its_twin(monkeypatch, isa, size, format):
    monkeypatch.setenv("HUEGEN_ISA", isa)
    rng, layout = np.random.default_rng(0), Layout.of(format)
    peak, small = 2**layout.bits - 1, -(-np.array(size) // layout.steps)
    table = (rng.standard_normal((4, 4, 4, 4)) * [peak / 90, peak / 90, peak / 90, 0.2]).astype(np.float32)
    tags = dict.fromkeys(["color_primaries", "color_trc", "colorspace", "color_range"], 1)
    frame = SimpleNamespace(height=size[0], width=size[1], make_writable=list, **tags)
    shift, last = Shifter(Coding(frame, layout), table, Cpu(3)), None
    for _ in range(3):
        before = [
            rng.integers(peak + 1, size=shape).astype("u1" if peak == 255 else "u2")
            for shape in (size, small, small)
        ]
        frame.planes = list(map(Plane, before))
        shift(frame)
        expected, last = twins.shift_planes(
            table, *before, layout.steps, peak, last, INERTIA, REACH * (peak + 1) / 256
        )
        for plane, twin in zip(shift.coding.planes(frame), expected, strict=True):
            np.testing.assert_allclose(plane, twin, atol=0.55, rtol=0)


@pytest.mark.parametrize("pixels", [1, 63, 64, 65, 66, 67, 131])
def test_curves_come_before_the_table_at_any_length(device, pixels):
    rng = np.random.default_rng(pixels)
    picture, table = (
        rng.integers(256, size=(1, pixels, 3), dtype=np.uint8),
        rng.random((3, 3, 3, 3), np.float32),
    )
    powers = np.array([0.5, 1, 2])
    found = Lut(table, np.linspace(0, 1, 65536) ** powers[:, None]).apply(picture, device=device)
    assert np.abs(found.pixels - 255 * twins.apply_lut(table, (picture / 255) ** powers)).max() < 0.51


def test_a_blend_lies_between_its_looks():
    rng = np.random.default_rng(0)
    first, second = (Lut(rng.random((size, size, size, 3), np.float32)) for size in (5, 17))
    colours = rng.random((500, 3))
    expected = 0.75 * first.map(colours) + 0.25 * second.map(colours)
    np.testing.assert_allclose(first.blend(second, 0.25).map(colours), expected, atol=1e-5)


def test_monge_kantorovitch_matches_the_release():
    golden = np.load(GOLDEN / "mkl.npz")
    source = to_floats(golden["source"])
    look = fit_monge_kantorovitch(source, to_floats(golden["target"]))
    np.testing.assert_allclose(np.asarray(look.apply(source)), golden["output"], atol=1e-4)


def predicted(photo, change, side=64):
    before = photo.resized(side, side)
    return Prediction(before, change(before).astype(np.float32), np.ones((side, side), np.float32))


@pytest.mark.parametrize(
    "transfer",
    [*map(Transfer, METHODS), Transfer("pyramid", 5, 2), Transfer("pyramid", 7, blend=True)],
    ids=str,
)
def test_a_tint_reaches_full_size_with_its_detail(transfer):
    photo, tint = Picture(drawn_photo(301, 403)), np.array([0.08, -0.02, -0.06])
    result = transfer.apply(photo, predicted(photo, lambda small: small + tint, side=128))
    assert result.pixels.shape == photo.pixels.shape
    # The photo's grain alone has a deviation of 0.015, so a blurred result would miss this.
    assert np.sqrt(np.mean((to_floats(result.pixels) - to_floats(photo.pixels) - tint) ** 2)) < 0.005


def test_the_grid_follows_changes_that_differ_by_place_and_brightness():
    def change(rgb):
        return rgb**2 * np.linspace(0.5, 1.2, rgb.shape[1])[:, None]

    photo = Picture(drawn_photo(400, 400))
    errors = {
        method: np.abs(
            to_floats(Transfer(method).apply(photo, predicted(photo, change, 256)).pixels)
            - change(photo.pixels / 255)
        ).mean()
        for method in ("grid", "mkl")
    }
    assert errors["grid"] < 0.01 < errors["mkl"] / 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_strength_zero_changes_nothing(method, dtype):
    photo = Picture(to_depth(np.random.default_rng(0).random((50, 70, 3)), dtype))
    result = Transfer(method).apply(photo, predicted(photo, lambda small: 1 - small), strength=0)
    np.testing.assert_array_equal(result.pixels, photo.pixels)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("side", [1, 200])
def test_flat_pictures_take_the_colour_and_no_noise(method, level, side):
    rng = np.random.default_rng(0)
    photo = Picture((level + rng.integers(-1, 2, (side, side, 3))).clip(0, 255).astype(np.uint8))
    prediction = predicted(photo, lambda small: [0.6, 0.4, 0.3] + 0.004 * rng.standard_normal(small.shape))
    result = to_floats(Transfer(method).apply(photo, prediction).pixels)
    np.testing.assert_allclose(result.mean((0, 1)), [0.6, 0.4, 0.3], atol=0.01)
    assert result.std((0, 1)).max() < 1.5 / 255


def test_misshapen_looks_are_refused():
    with pytest.raises(SettingsError, match="LUT"):
        Lut(np.zeros((2, 3, 2, 3)))
    with pytest.raises(SettingsError, match="grid"):
        BilateralGrid(np.full((1, 1, 1, 4, 3), np.nan))
