"""From the network's prediction to the look for one photo, by L-BFGS (Nocedal 1980)."""

from collections import deque

import numpy as np

from huegen.arrays import Floats
from huegen.grading.objective import Goal, Objective

STEPS = 52  # evaluations of the loss
REMEMBERED = 8
FIRST_STRIDE, LONGEST_STRIDE = 0.3, 1.0

Memory = deque[tuple[Floats, Floats, float]]  # a step, the gradient's change over it, and their product


def refine(objective: Objective, goal: Goal, predicted: Floats, steps: int) -> Floats:
    """A step that makes the loss worse is not taken, so the result is no worse than the prediction."""
    starts = [(*objective(point, goal), point) for point in (np.zeros_like(predicted), predicted)]
    loss, gradient, point = min(starts, key=lambda start: start[0])
    memory: Memory = deque(maxlen=REMEMBERED)
    squares, stride = gradient * gradient, 1.0
    for _ in range(steps):
        # The gradient's usual size stands in for the curvature, which spans orders of magnitude.
        scales = 1 / (np.sqrt(squares) + (1e-3 * float(squares.mean()) ** 0.5 + 1e-12))
        direction = _direction(gradient, scales, memory)
        length = float(np.vdot(direction, direction)) ** 0.5 + 1e-12
        step = direction * (-stride * (min(1, LONGEST_STRIDE / length) if memory else FIRST_STRIDE / length))
        new_loss, new_gradient = objective(point + step, goal)
        change = new_gradient - gradient
        if (product := float(np.vdot(step, change))) > 1e-10:
            memory.append((step, change, product))
        if new_loss < loss:
            point, loss, gradient, stride = point + step, new_loss, new_gradient, 1.0
            squares += 0.05 * (gradient * gradient - squares)
        else:
            stride /= 2
    return point


def _direction(gradient: Floats, scales: Floats, memory: Memory) -> Floats:
    """The two-loop recursion."""
    direction, shares = gradient.copy(), []
    for step, change, product in reversed(memory):
        shares.append(float(np.vdot(step, direction)) / product)
        direction -= shares[-1] * change
    direction *= scales
    if memory:
        _, change, product = memory[-1]
        direction *= product / float(np.vdot(change, scales * change))
    for (step, change, product), share in zip(memory, reversed(shares), strict=True):
        direction += (share - float(np.vdot(change, direction)) / product) * step
    return direction
