"""What a spawned process runs. It cannot import a test module, which pytest loads by path."""

import sys
import time
from types import SimpleNamespace

import huegen
from stand_ins import tensorrt
from stand_ins.cuda import HostCuda


def load_on_tensorrt(path, together, builds):
    def on_build(_):
        builds.value += 1
        time.sleep(0.5)

    tensorrt._state = SimpleNamespace(cuda=HostCuda(), failing=set(), on_build=on_build)
    sys.modules.update({"tensorrt": tensorrt, "cuda.bindings.runtime": tensorrt._state.cuda})
    together.wait()
    huegen.load(path, "cuda", "tensorrt", "fp32")  # runs the probe
