"""The registry. A new family is its own module and one line here."""

from typing import Any

from huegen_train.families import histogan, look, rehistogan
from huegen_train.family import Family

FAMILIES: dict[str, Family[Any]] = {
    "histogan": histogan.FAMILY,
    "rehistogan": rehistogan.FAMILY,
    "look": look.FAMILY,
}
