"""A plain `pip install .`, in an environment of its own."""

import os
import re
import shutil
import subprocess
import venv
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image

from support import ROOT, drawn_photo

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs one of the environment's programs. Its `log` is the compilers' output."""
    folder = tmp_path_factory.mktemp("plain")
    venv.create(folder, with_pip=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *arguments, status=0):
        command = [folder / "bin" / program, *arguments]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        result = subprocess.run(command, env=environment | {"CUDAFLAGS": "-Xptxas=-v"}, text=True, **streams)
        assert result.returncode == status, result.stdout
        return result.stdout

    run.log = run("pip", "install", "--verbose", ROOT)
    return run


def test_it_serves_and_converts_without_torch(installed, golden_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not {"torch", "onnxruntime"}.intersection(installed("pip", "list").split())
    shutil.copy(golden_model("rehistogan"), "m.onnx")
    Image.fromarray(drawn_photo()).save("a.jpg")
    installed("gen-run", "recolor", "a.jpg", "--to", "a.jpg", "--model", "m.onnx", "-o", "b.jpg")
    assert Image.open("b.jpg").size == Image.open("a.jpg").size
    installed("gen-run", "recolor", "a.jpg", "--to", "#2e3440,#88c0d0", "-o", "c.jpg")
    assert np.mean(Image.open("c.jpg"), (0, 1)).argmax() == 2
    assert "fp16 graph against PyTorch" in installed("gen-export", "m.onnx", "--engine", "fp16", status=1)
    assert "huegen[train]" in installed("gen-train", "histogan", "--data", ".", "--out", "run", status=1)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")
def test_the_kernels_compile_for_every_target_and_import_without_a_driver(installed):
    installed("python", "-c", "from huegen import _native; assert _native.cuda.conv_algorithms(True)")
    pattern = r"(?s)entry function '\w+' for '(sm_\d+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    kernels = defaultdict(list)
    for target, spilled, registers in re.findall(pattern, installed.log):
        kernels[target].append((int(registers), int(spilled)))
    assert kernels.keys() >= {"sm_75", "sm_80", "sm_87", "sm_90"}
    for target, found in sorted(kernels.items()):
        registers, spilled = zip(*found, strict=True)
        print(
            f"{target}: {len(found)} kernels, {min(registers)} to {max(registers)} registers; "
            f"{sum(map(bool, spilled))} spill, at most {max(spilled)} bytes"
        )
