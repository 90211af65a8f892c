"""Picture files: one module for each library that reads or writes them."""

import struct

# Decoders written in Python raise any of these over a damaged file.
DAMAGE = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError, LookupError, TypeError, ArithmeticError),
    *(AttributeError, AssertionError, struct.error),
)
