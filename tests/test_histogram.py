"""The runtime's histogram, against the release's outputs and scikit-image's Lab."""

import numpy as np
import pytest

import huegen
from support import HISTOGRAM_CASES, HISTOGRAMS, assert_close, drawn_photo, histogram_options


@pytest.mark.parametrize("case", HISTOGRAM_CASES, ids=lambda case: case["expected"])
def test_matches_the_release(device, case):
    found = huegen.histogram(HISTOGRAMS[case["image"]], **histogram_options(case), device=device)
    assert found.dtype == np.float32
    expected = HISTOGRAMS[case["expected"]]
    assert_close(found, expected, 2e-5)
    assert_close(np.sqrt(found), np.sqrt(expected), 1e-4)  # the root shows the far tails


@pytest.mark.parametrize("bins", [2, 17, 70])
def test_matches_the_definition_at_any_bin_count(device, bins):
    pixels = drawn_photo(19, 23)
    colours = pixels.reshape(-1, 3) / 255
    r, g, b = np.log(colours + 1e-6).T
    weight = np.sqrt((colours**2).sum(1) + 1e-6)

    def spread(values):
        return 1 / (1 + ((values[:, None] - np.linspace(-1, 2, bins)) / 0.1) ** 2)

    planes = np.stack(
        [spread(u).T * weight @ spread(v) for u, v in [(r - g, r - b), (g - r, g - b), (b - r, b - g)]]
    )
    found = huegen.histogram(pixels, bins=bins, sigma=0.1, bounds=(-1, 2), device=device)
    assert_close(found, planes / (planes.sum() + 1e-6), 2e-5)


def test_lab_is_converted_from_srgb(device):
    from skimage.color import rgb2lab

    pixels = drawn_photo(40, 60)
    scaled = (rgb2lab(pixels) + np.array([0, 128, 128])) / [100, 255, 255]
    options = {"max_size": 25, "intensity": True, "device": device}
    assert_close(
        huegen.histogram(pixels, "lab", **options), huegen.histogram(scaled, "scaled-lab", **options), 1e-4
    )


def test_every_depth_and_memory_layout_agrees(device):
    pixels = drawn_photo(20, 30)
    expected = huegen.histogram(pixels, device=device)
    for same in (pixels.astype(np.uint16) * 257, pixels / 255, np.asfortranarray(pixels), pixels[::-1]):
        assert_close(huegen.histogram(same, device=device), expected, 2e-5)


def test_transparent_pixels_are_not_counted(device):
    pixels = np.dstack([drawn_photo(20, 30), np.full((20, 30), 255, np.uint8)])
    pixels[10:, :, 3] = 0
    assert_close(
        huegen.histogram(pixels, device=device), huegen.histogram(pixels[:10, :, :3], device=device), 1e-5
    )


def test_the_thread_count_changes_nothing():
    pixels = drawn_photo(200, 300)
    np.testing.assert_array_equal(huegen.histogram(pixels, threads=1), huegen.histogram(pixels, threads=5))


@pytest.mark.parametrize(
    "options",
    [
        {"bins": 1},
        {"bins": 10**6},
        {"sigma": 0},
        {"space": "hsv"},
        {"bounds": (1, 1)},
        {"max_size": 0},
        {"device": "tpu"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(huegen.SettingsError, match=next(iter(options))):
        huegen.histogram(drawn_photo(), **options)
