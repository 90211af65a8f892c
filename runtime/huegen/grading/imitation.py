"""The smooth LUT that comes nearest to some other recolouring."""

from dataclasses import replace

import numpy as np

from huegen.arrays import Floats
from huegen.grading.basis import SIZE, TERMS, basis
from huegen.looks import Lut, lattice

RIDGE = 1e-5


def imitate(before: Floats, after: Floats) -> Lut:
    """From [N, 3] colours and what became of them. Half are fitted, and the other half give the error."""
    fitted, wanted = before[::2], after[::2]
    # A LUT is linear in its table, so the basis interpolates like one, three functions at a time.
    functions = np.pad(basis(), [(0, 0), (0, -TERMS % 3)]).reshape(SIZE, SIZE, SIZE, -1, 3)
    parts = [2 * Lut(part / 2 + 0.5).map(fitted) - 1 for part in np.moveaxis(functions, 3, 0)]
    design = np.concatenate(parts, axis=1)[:, :TERMS].astype(np.float64)
    weights = np.linalg.solve(
        design.T @ design + RIDGE * len(design) * np.eye(TERMS), design.T @ (wanted - fitted)
    )
    look = Lut((lattice(SIZE) + (basis() @ weights).reshape(SIZE, SIZE, SIZE, 3)).astype(np.float32))
    return replace(look, error=255 * float(np.sqrt(np.mean((look.map(before[1::2]) - after[1::2]) ** 2))))
