"""Fair timing."""

import statistics
import time


def race(contenders, prepare, rounds, calls, settle=0.0):
    """Median milliseconds of each contender. They take turns, so a change in the machine's speed hits all.

    prepare(name, seed) makes a call's argument, outside the timing; no contender sees a seed twice.
    """
    times = {name: [] for name in contenders}
    for turn in range(rounds):
        for name, call in contenders.items():
            time.sleep(settle)  # the last contender's threads stop spinning
            for index in range(-2, calls):
                argument = prepare(name, turn * (calls + 2) + index + 2)
                start = time.perf_counter()
                call(argument)
                if index >= 0:
                    times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(values) for name, values in times.items()}
