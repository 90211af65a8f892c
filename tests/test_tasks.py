"""Generating and recolouring through the Python interface."""

import numpy as np
import pytest
from PIL import Image

import huegen
from huegen.targets import Target, mean_histogram, random_mixes
from huegen_train.sources import load_trained
from support import GOLDEN, drawn_photo

PHOTO, TARGETS = drawn_photo(), [drawn_photo(seed=1), drawn_photo(seed=2)]


@pytest.fixture(scope="module")
def generator(golden_model):
    return huegen.load(golden_model("histogan"), "cpu")


@pytest.fixture(scope="module")
def recolourer(golden_model):
    return huegen.load(golden_model("rehistogan"), "cpu")


def assert_same(first, second):
    """Batch sizes and stage splits may change the rounding, and so a level."""
    assert np.abs(np.asarray(first, int) - np.asarray(second, int)).max() <= 1


def test_a_picture_depends_on_its_seed_and_index_alone(generator):
    eleven = generator.generate(TARGETS[0], count=11, seed=5)
    assert_same(generator.generate(TARGETS[0], count=3, seed=5), eleven[:3])
    assert_same(generator.generate(TARGETS[0], latents=generator.latents(1, 5, start=9))[0], eleven[9])
    others = eleven + generator.generate(TARGETS[0], count=2, seed=6)
    assert len({np.asarray(picture).tobytes() for picture in others}) == 13


def test_untruncated_pictures_are_pytorchs(generator):
    import torch

    latents, histogram = generator.latents(2), huegen.histogram(TARGETS[0], bins=16)
    inputs = latents.z, np.stack([histogram] * 2), latents.noise
    expected = load_trained(GOLDEN / "histogan").network(*map(torch.from_numpy, inputs)).clamp(0, 1)
    assert_same(
        generator.generate(TARGETS[0], 2, truncation=1), 255 * expected.permute(0, 2, 3, 1).numpy() + 0.5
    )


def test_full_truncation_forgets_the_latent(generator):
    drawn = generator.latents(2)
    latents = huegen.Latents(drawn.z, drawn.noise[[0, 0]])
    assert_same(*generator.generate(TARGETS[0], latents=latents, truncation=0))
    assert not np.array_equal(*generator.generate(TARGETS[0], latents=latents, truncation=0.5))


def test_saved_latents_redraw_each_picture_under_each_target(generator, tmp_path):
    generator.latents(2, seed=3).save(tmp_path / "kept.npz")
    both = generator.generate(TARGETS, latents=huegen.Latents.load(tmp_path / "kept.npz"))
    for index, target in enumerate(TARGETS):
        assert_same(both[index::2], generator.generate(target, 2, seed=3))


def test_every_form_of_target_agrees(generator, tmp_path):
    histogram = huegen.histogram(TARGETS[0], bins=16)
    (folder := tmp_path / "targets").mkdir()
    Image.fromarray(TARGETS[0]).save(folder / "picture.PNG")
    huegen.save_histograms(folder / "set.npy", np.stack([histogram] * 2))
    np.save(folder / "counts.npy", histogram.astype(">f8") * 1000)
    (folder / "._picture.PNG").write_text("a Mac's side file")
    assert_same(generator.generate([folder, histogram]), generator.generate(TARGETS[0]) * 5)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((3, 64, 64)), r"shape \[3, 64, 64\].*must be numbers of shape \[3, 16, 16\]"),
        (np.ones(7), "does not fit"),
        (np.zeros((3, 16, 16)), "not empty"),
        (np.full((3, 16, 16), np.nan), "finite"),
        (np.array([{}], object), "cannot be read"),
    ],
)
def test_a_bad_histogram_is_named(generator, tmp_path, array, cause):
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(huegen.PictureError, match=rf"bad\.npy: .*{cause}"):
        generator.generate(tmp_path / "bad.npy")


def test_a_model_refuses_another_task(generator, recolourer):
    with pytest.raises(huegen.ModelError, match="cannot recolor"):
        generator.recolor(PHOTO, TARGETS[0])
    with pytest.raises(huegen.ModelError, match="cannot generate"):
        recolourer.generate(TARGETS[0])


@pytest.mark.parametrize("transfer", ["grid", "pyramid", "mkl"])
@pytest.mark.parametrize("size", [(1, 1), (3, 200), (97, 64)])
@pytest.mark.parametrize(("dtype", "peak"), [(np.uint8, 255), (np.uint16, 65535), (np.float64, 1)])
def test_a_result_has_the_photos_size_depth_and_alpha(recolourer, transfer, size, dtype, peak):
    photo = (np.dstack([drawn_photo(*size), drawn_photo(*size, 3)[..., 0]]) / 255 * peak).astype(dtype)
    result = np.asarray(recolourer.recolor(photo, TARGETS[0], transfer=transfer))
    assert (result.shape, result.dtype) == (photo.shape, photo.dtype)
    np.testing.assert_allclose(result[..., 3], photo[..., 3], rtol=1e-6)
    assert 0 <= result.min() <= result.max() <= peak
    assert not np.allclose(result, photo)
    unchanged = recolourer.recolor(photo, TARGETS[0], transfer=transfer, strength=0)
    np.testing.assert_allclose(unchanged, photo, atol=1e-5)


@pytest.mark.parametrize("name", ["rehistogan", "rehistogan-no-skip", "rehistogan-internal-hist"])
def test_several_targets_give_what_each_gives_alone(golden_model, name):
    model = huegen.load(golden_model(name), "cpu")
    assert_same(list(model.recolor_each(PHOTO, TARGETS)), [model.recolor(PHOTO, to) for to in TARGETS])


def test_automatic_targets_are_seeded_convex_mixes():
    mixes = random_mixes([Target("", histogram) for histogram in np.eye(8)], 4, seed=1)
    mixes = np.array([mean_histogram(mix) for mix in mixes])
    np.testing.assert_allclose(mixes.sum(1), 1, rtol=1e-6)
    assert (mixes >= 0).all()
    assert np.count_nonzero(mixes, axis=1).tolist() == [5] * 4
    assert len(np.unique(mixes, axis=0)) == 4
