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


def print_header():
    print(
        "| work | huegen | fastest peer | ratio | error | share of peak | other peers |\n" + "|---" * 7 + "|"
    )


def print_row(work, figures, error="", share="", unit="ms"):
    """`figures` has huegen's and each peer's; less is better."""
    ours = figures["huegen"]
    (best, name), *others = sorted((value, name) for name, value in figures.items() if name != "huegen")
    rest = ", ".join(f"{name} {value:.0f}" for value, name in others)
    cells = work, f"{ours:.1f} {unit}", f"{name} {best:.1f}", f"{best / ours:.2f}", error, share, rest
    print("|", " | ".join(cells), "|", flush=True)
