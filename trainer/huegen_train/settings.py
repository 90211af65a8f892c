"""Typed settings, built from a preset, a TOML file and flags, and checked before any work."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from huegen.errors import SettingsError, require
from huegen.files import cause

Values = Mapping[str, Any]


@dataclass(frozen=True)
class RunSettings:
    """What the loop needs from every family."""

    size: int = 256
    seed: int = 0
    steps: int = 1_000_000  # where to stop, unless --steps says otherwise
    save_every: int = 1000
    hold_out_every: int = 0  # leave every Nth file out of training, from the first; 0 uses all

    def __post_init__(self) -> None:
        require(self.seed >= 0, f"seed must not be negative, got {self.seed}.")
        require(
            self.hold_out_every == 0 or self.hold_out_every >= 2, "hold_out_every must be 0, or 2 or more."
        )
        self.require_positive("size", "steps", "save_every")

    def require_positive(self, *names: str) -> None:
        for name in names:
            require(getattr(self, name) > 0, f"{name} must be positive, got {getattr(self, name)}.")


S = TypeVar("S", bound=RunSettings)


def build_settings(kind: type[S], *layers: Values) -> S:
    """Later layers win. A key may be dotted, as in `histogram.bins`, and a value may be text."""
    defaults = flatten(msgspec.to_builtins(kind()))
    values = dict(defaults)
    for layer in layers:
        for written, value in flatten(layer).items():
            key = written.lower().replace("-", "_")
            if key not in values:
                close = difflib.get_close_matches(key, values, n=1)
                advice = f"Did you mean {close[0]}?" if close else f"Known settings: {', '.join(values)}."
                raise SettingsError(f"there is no setting {key}. {advice}")
            is_choice = isinstance(value, str) and isinstance(defaults[key], str) and defaults[key]
            values[key] = value.lower() if is_choice else value
    nested: dict[str, Any] = {}
    for key, value in values.items():
        group, _, name = key.rpartition(".")
        (nested.setdefault(group, {}) if group else nested)[name] = value
    try:
        return msgspec.convert(nested, kind, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(f"bad setting: {error}") from error


def flatten(values: Values, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def read_settings(path: Path) -> dict[str, Any]:
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=dict[str, Any])
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise SettingsError(f"{path}: cannot be read ({cause(error)}). Give a TOML file in UTF-8.") from error
