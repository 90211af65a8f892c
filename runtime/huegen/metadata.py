"""What a model file says about itself."""

import math
from typing import Annotated, Literal

import msgspec

from huegen.histogram_config import HistogramConfig

FORMAT = 1
KEY = "huegen"  # in the ONNX file's metadata_props
DERIVED_KEY = "huegen.converted_from"  # in its place in an fp16 graph: the fp32 model's checksum
MAX_ELEMENTS = 1 << 27  # of a tensor at a stage's boundary, for one picture

Distribution = Literal["normal", "uniform", "histogram", "picture"]
Extent = Annotated[int, msgspec.Meta(ge=1, le=1 << 16)]


class Stage(msgspec.Struct, frozen=True):
    """A part of the graph, named by the tensors at its boundary."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class Probe(msgspec.Struct, frozen=True):
    """A seeded input, and a sample of PyTorch's output for it."""

    seed: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]
    inputs: dict[str, Distribution]
    expected: Annotated[list[float], msgspec.Meta(min_length=1)]


class Metadata(msgspec.Struct, frozen=True):
    format: int
    family: str
    task: str
    size: Extent
    value_range: tuple[float, float]
    histogram: HistogramConfig | None
    shapes: dict[str, tuple[Extent, ...]]  # of every input and boundary tensor, without the batch axis
    stages: Annotated[tuple[Stage, ...], msgspec.Meta(min_length=1)]
    constants: dict[str, list[float]]
    checksum: str
    probe: Probe

    def __post_init__(self) -> None:
        known = set(self.probe.inputs)
        for stage in self.stages:
            if not known.issuperset(stage.inputs):
                raise ValueError(f"the stage {stage.name} reads a tensor that nothing provides")
            known.update(stage.outputs)
        if known != set(self.shapes) or self.stages[-1].outputs != ("output",):
            raise ValueError("its stages and shapes disagree")
        if len({stage.name for stage in self.stages if stage.name.isidentifier()}) < len(self.stages):
            raise ValueError("its stages need names of their own")
        if max(map(math.prod, self.shapes.values())) > MAX_ELEMENTS:
            raise ValueError("one of its tensors is impossibly large")
        if not -1e6 < self.value_range[0] < self.value_range[1] < 1e6:
            raise ValueError("its value range is empty")
        if self.histogram and self.shapes.get("histogram", self.histogram.shape) != self.histogram.shape:
            raise ValueError("its histogram settings and input disagree")

    @property
    def draws_pictures(self) -> bool:
        return len(self.shapes["output"]) == 3 and self.shapes["output"][0] in (3, 4)

    def span(self, first: str | None = None, last: str | None = None) -> Stage:
        """Consecutive stages as one; by default, the whole network."""
        names = [stage.name for stage in self.stages]
        start, stop = names.index(first or names[0]), names.index(last or names[-1]) + 1
        inside = self.stages[start:stop]
        read = {name for stage in inside for name in stage.inputs}
        made = [name for stage in inside for name in stage.outputs]
        needed_later = {"output"}.union(*(stage.inputs for stage in self.stages[stop:]))
        return Stage(
            name="+".join(names[start:stop]),
            inputs=tuple(name for name in self.shapes if name in read and name not in made),
            outputs=tuple(name for name in made if name in needed_later),
        )
