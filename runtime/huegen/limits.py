"""How large an input may be. Each limit is checked before the input is read, and has a variable."""

import math
import os
from dataclasses import dataclass

from huegen.errors import HuegenError, require


@dataclass(frozen=True)
class Limit:
    variable: str
    default: int
    unit: str

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable) or str(self.default)
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        require(1 <= value < math.inf, f"{self.variable} must be a positive number, got {text!r}.")
        return int(value)

    def check(self, name: object, amount: int, error: type[HuegenError], most: int | None = None) -> None:
        """`most` is a caller's own limit, in place of the variable's."""
        allowed = self.value if most is None else most
        if amount > allowed:
            fix = f", or raise {self.variable}" if most is None else ""
            raise error(
                f"{name}: has {amount:,} {self.unit}, over the limit of {allowed:,}. Use a smaller one{fix}."
            )


PIXELS = Limit("HUEGEN_MAX_PIXELS", 200_000_000, "pixels")
LUT_BYTES = Limit("HUEGEN_MAX_LUT_BYTES", 1_000_000_000, "bytes")
PALETTE_BYTES = Limit("HUEGEN_MAX_PALETTE_BYTES", 1_000_000, "bytes")
HISTOGRAM_BYTES = Limit("HUEGEN_MAX_HISTOGRAM_BYTES", 1_000_000_000, "bytes")
