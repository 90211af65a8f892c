"""HistogramLoss, against the release's values and as a part of other people's training code."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import huegen
from huegen.histogram_config import HistogramConfig
from huegen_train import HistogramLoss
from huegen_train.binning import bin_samples
from support import HISTOGRAM_CASES, HISTOGRAMS, ISAS, assert_close, drawn_photo, histogram_options

SPACES = ["rgb-uv", "rg-chroma", "lab"]


def as_batch(pixels):
    return torch.from_numpy(pixels / np.float32(255)).permute(2, 0, 1)[None]


def random_images(seed, *shape, dtype=torch.float32):
    return 0.05 + 0.9 * torch.rand(shape, generator=torch.Generator().manual_seed(seed), dtype=dtype)


@pytest.mark.parametrize("case", HISTOGRAM_CASES, ids=lambda case: case["expected"])
def test_the_histogram_matches_the_release(case):
    found = HistogramLoss(**histogram_options(case)).histogram(as_batch(HISTOGRAMS[case["image"]]))
    assert_close(found[0].numpy(), HISTOGRAMS[case["expected"]], 2e-5)


def test_the_loss_and_its_gradient_match_the_release():
    images = torch.from_numpy(HISTOGRAMS["loss_images"]).requires_grad_()
    loss = HistogramLoss()(images, torch.from_numpy(HISTOGRAMS["loss_targets"]))
    loss.backward()
    assert loss.item() == pytest.approx(HISTOGRAMS["loss_value"], rel=1e-5)
    assert_close(images.grad.numpy(), HISTOGRAMS["loss_gradient"], 1e-4)


@pytest.mark.parametrize("space", SPACES)
def test_the_runtime_computes_the_same_histogram(space):
    pixels = drawn_photo(170, 90)
    found = HistogramLoss(space=space).histogram(as_batch(pixels))[0].numpy()
    assert_close(found, huegen.histogram(pixels, space), 1e-4)


def test_every_kind_of_target_agrees():
    loss, images, pixels = HistogramLoss(), random_images(0, 2, 3, 20, 20), drawn_photo(64, 64)
    expected = loss(images, loss.histogram(as_batch(pixels)).expand(2, -1, -1, -1))
    for target in (as_batch(pixels), as_batch(pixels)[0], pixels, huegen.histogram(pixels)):
        torch.testing.assert_close(loss(images, target), expected)


def test_the_value_range_covers_images_and_target_pictures():
    images, targets = random_images(0, 2, 3, 20, 20), random_images(1, 2, 3, 9, 30)
    found = HistogramLoss(value_range=(-1, 1))(2 * images - 1, 2 * targets - 1)
    torch.testing.assert_close(found, HistogramLoss()(images, targets))


def test_the_reductions_are_consistent():
    images, targets = random_images(0, 3, 3, 12, 12), random_images(1, 3, 3, 12, 10) ** 2
    each = HistogramLoss(reduction="none")(images, targets)
    torch.testing.assert_close(HistogramLoss(reduction="mean")(images, targets), each.mean())
    torch.testing.assert_close(HistogramLoss()(images, targets), each.norm() / 3)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("kernel", ["inverse-quadratic", "rbf"])
@pytest.mark.parametrize("level", [0.0, 1.0])
def test_gradients_are_finite_on_flat_pictures(space, kernel, level):
    loss, images = HistogramLoss(space=space, kernel=kernel), torch.full((2, 3, 8, 8), level).requires_grad_()
    for target in (random_images(0, 1, 3, 8, 9), images.detach()):
        (gradient,) = torch.autograd.grad(loss(images, target), images, create_graph=True)
        (second,) = torch.autograd.grad(gradient.square().sum(), images)
        assert gradient.isfinite().all()
        assert second.isfinite().all()


@pytest.mark.parametrize("space", SPACES)
def test_both_derivatives_match_finite_differences(space):
    loss = HistogramLoss(space=space, bins=6, sigma=0.3)
    images = random_images(0, 2, 3, 2, 3, dtype=torch.float64).requires_grad_()
    targets = loss.histogram(random_images(1, 2, 3, 4, 4, dtype=torch.float64) ** 2)
    assert torch.autograd.gradcheck(lambda x: loss(x, targets), images)
    assert torch.autograd.gradgradcheck(lambda x: loss(x, targets), images)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("kernel", ["inverse-quadratic", "rbf"])
@pytest.mark.parametrize(("axes", "count", "bins"), [(2, 1, 2), (3, 67, 17), (3, 2500, 64), (2, 130, 70)])
def test_the_kernels_match_pytorch_to_the_second_derivative(isa, kernel, axes, count, bins, monkeypatch):
    monkeypatch.setenv("HUEGEN_ISA", isa)
    config = HistogramConfig(bins=bins, kernel=kernel, sigma=1 / bins, bounds=(0, 1))
    samples, gradient = (
        random_images(0, 2, axes + 1, count),
        random_images(1, 2, 2 * axes - 3, bins, bins) - 0.5,
    )

    def derivatives(dtype):
        leaf = samples.to(dtype).requires_grad_()
        planes = bin_samples(leaf, config)
        assert ("Native" in planes.grad_fn.name()) == (dtype == torch.float32)
        first, again = (
            torch.autograd.grad(planes, leaf, gradient.to(dtype), True, create_graph=twice)[0]
            for twice in (False, True)
        )
        return planes, first, torch.autograd.grad(again.square().sum(), leaf)[0]

    for found, expected in zip(derivatives(torch.float32), derivatives(torch.float64), strict=True):
        assert_close(found.detach().numpy(), expected.detach().numpy(), 1e-4)


def test_it_works_under_torchs_own_transforms():
    loss, images = HistogramLoss(targets="histograms"), random_images(0, 2, 3, 9, 9).requires_grad_()
    targets = loss.histogram(random_images(1, 2, 3, 9, 9) ** 2)
    (expected,) = torch.autograd.grad(loss(images, targets), images)
    assert_close(torch.func.grad(loss)(images.detach(), targets).numpy(), expected.numpy(), 1e-4)
    torch.testing.assert_close(torch.compile(loss, backend="eager")(images, targets), loss(images, targets))


def test_autocast_changes_nothing():
    images, targets = random_images(0, 2, 3, 20, 20).bfloat16(), random_images(1, 2, 3, 20, 21) ** 2
    with torch.autocast("cpu", torch.bfloat16):
        found = HistogramLoss()(images.requires_grad_(), targets)
    found.backward()
    torch.testing.assert_close(found, HistogramLoss()(images.float(), targets))
    assert images.grad.isfinite().all()


@pytest.mark.parametrize(
    ("options", "images", "targets", "cause"),
    [
        ({}, torch.ones(2, 8, 8, 3), torch.ones(2, 3, 8, 8), "shape"),
        ({}, torch.ones(2, 3, 8, 8), torch.ones(3, 3, 8, 8), "3 targets for 2 images"),
        ({}, torch.ones(2, 3, 8, 8), torch.full((2, 3, 16, 16), 1 / 768), "must be .3, 64, 64."),
        ({"kernel": "thresholding"}, torch.ones(1, 3, 8, 8).requires_grad_(), None, "no gradient"),
    ],
)
def test_a_mistake_is_named(options, images, targets, cause):
    with pytest.raises(huegen.SettingsError, match=cause):
        HistogramLoss(**options)(images, targets)


def test_it_needs_only_torch():
    program = """
import sys
sys.modules.update(dict.fromkeys(["PIL", "msgspec", "onnx", "typer", "filelock", "huegen._native"]))
import torch
from huegen_train import HistogramLoss
assert 0 < HistogramLoss()(torch.rand(1, 3, 8, 8), torch.rand(1, 3, 8, 8)) < 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)
