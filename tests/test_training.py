"""The training loop, for every family in the registry."""

import json

import filelock
import pytest
import torch
from PIL import Image

import huegen
from huegen_train.families import FAMILIES
from huegen_train.loop import TrainingError, train
from huegen_train.settings import build_settings, read_settings
from huegen_train.sources import load_trained
from support import SMALLEST


@pytest.fixture
def run(tmp_path, photo_folder):
    def trained(family="histogan", name="run", data=photo_folder, **overrides):
        overrides = SMALLEST[family] | overrides
        return train(family, data, tmp_path / name, preset="tiny", overrides=overrides, device="cpu")

    return trained


def weights_of(path):
    return torch.load(path)["trainer"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_resumed_run_repeats_an_unbroken_one(run, family):
    unbroken = run(family, "unbroken", steps=4)
    halfway = weights_of(run(family, "resumed", steps=2))
    resumed = run(family, "resumed", steps=4)
    torch.testing.assert_close(weights_of(resumed), weights_of(unbroken), rtol=0, atol=0)
    stuck = [key for key, tensor in weights_of(resumed).items() if tensor.equal(halfway[key])]
    # The hinge's two terms cancel in the logit's bias, and path lengths are measured rarely.
    assert set(stuck) <= {"discriminator.to_logit.bias", "mean_path_length"}
    logs = [(path.parent / "losses.jsonl").read_text() for path in (resumed, unbroken)]
    assert logs[0] == logs[1]
    assert [json.loads(line)["step"] for line in logs[0].splitlines()] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("family", "variant"),
    [
        ("histogan", {"transparent": True, "size": 16, "accumulate": 2}),
        ("rehistogan", {"transparent": True, "reconstruction": "sobel"}),
        ("rehistogan", {"skips": False, "reconstruction": "laplacian"}),
        ("rehistogan", {"internal_histogram": True, "histogram.space": "lab"}),
    ],
    ids=str,
)
def test_a_checkpoint_describes_its_variant(run, family, variant):
    trained = load_trained(run(family, steps=1, **variant).parent)
    assert (trained.family, trained.assumed) == (family, {})
    expected = build_settings(
        FAMILIES[family].settings, FAMILIES[family].tiny, SMALLEST[family], variant, {"steps": 1}
    )
    assert trained.network.settings == expected


def test_other_settings_or_another_family_do_not_resume(run):
    path = run(steps=1)
    before = path.read_bytes()
    with pytest.raises(huegen.SettingsError, match="capacity was 2, is now 3"):
        run(steps=2, capacity=3)
    with pytest.raises(huegen.ModelError, match="not a huegen checkpoint of rehistogan"):
        run("rehistogan", steps=2)
    assert path.read_bytes() == before


def test_a_failed_save_keeps_the_last_checkpoint(run, monkeypatch):
    path = run(steps=1)
    before = path.read_bytes()

    def fill_the_disk(_, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(torch, "save", fill_the_disk)
    with pytest.raises(huegen.FileError, match=r"checkpoint\.pt.*No space left"):
        run(steps=2)
    assert path.read_bytes() == before
    assert {file.name for file in path.parent.iterdir()} <= {"checkpoint.pt", "losses.jsonl", ".lock"}


def test_divergence_stops_the_run_and_saves_nothing(run, tmp_path):
    with pytest.raises(TrainingError, match="not finite at step"):
        run(steps=20, learning_rate=1e20)
    assert not (tmp_path / "run" / "checkpoint.pt").exists()


def test_two_trainings_do_not_share_a_folder(run, tmp_path):
    with filelock.FileLock(tmp_path / "run" / ".lock"), pytest.raises(huegen.FileError, match="another"):
        run(steps=1)


def test_unreadable_pictures_are_named_before_training(run, tmp_path):
    (data := tmp_path / "data").mkdir()
    with pytest.raises(huegen.PictureError, match="holds no pictures"):
        run(data=data)
    Image.new("L", (5, 70)).save(data / "grey.PNG")
    (data / "notes.jpg").write_text("not a picture")
    with pytest.raises(huegen.PictureError, match=r"notes\.jpg: is not a picture"):
        run(data=data)
    assert not (tmp_path / "run").exists()
    (data / "notes.jpg").unlink()
    assert run(data=data, steps=1).exists()


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"capacty": 3}, "Did you mean capacity"),
        ({"size": 48}, "size must be"),
        ({"batch": "many"}, "batch"),
        ({"histogram.bins": 1}, "bins must be"),
        ({"learning_rate": 0}, "learning_rate must be positive"),
    ],
    ids=str,
)
def test_a_bad_setting_is_named(run, overrides, cause):
    with pytest.raises(huegen.SettingsError, match=cause):
        run(**overrides)


def test_a_file_of_settings_may_come_from_windows(tmp_path):
    (path := tmp_path / "run.toml").write_bytes(b"\xef\xbb\xbfcapacity = 5\r\n[histogram]\r\nbins = 32\r\n")
    settings = build_settings(FAMILIES["histogan"].settings, read_settings(path))
    assert (settings.capacity, settings.histogram.bins) == (5, 32)
    path.write_text("capacity: 5")
    with pytest.raises(huegen.SettingsError, match=r"run\.toml: cannot be read.*line 1"):
        read_settings(path)
