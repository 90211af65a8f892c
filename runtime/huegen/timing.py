"""How fast a model runs on this machine."""

import itertools
import statistics
import time

from huegen.network import Network
from huegen.probe import draw_inputs

WARM_UP_CALLS, LEAST_CALLS = 3, 5


def call_milliseconds(network: Network, batch: int, seconds: float) -> float:
    """The median call of the bare network, from host arrays to host arrays, each on new inputs."""
    metadata, times = network.metadata, []
    deadline = time.perf_counter() + seconds
    for seed in itertools.count():
        inputs = draw_inputs(metadata.probe.inputs, metadata.shapes, seed, batch)
        start = time.perf_counter()
        network.run(inputs)
        times.append(time.perf_counter() - start)
        if len(times) >= WARM_UP_CALLS + LEAST_CALLS and start > deadline:
            break
    return 1000 * statistics.median(times[WARM_UP_CALLS:])
