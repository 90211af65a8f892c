"""The back end on our own CPU and CUDA kernels."""

from collections.abc import Mapping
from typing import Any

from huegen.backends.base import CannotServeError, Options
from huegen.gpu.device import Gpu, native_runtime
from huegen.metadata import Stage
from huegen.modelfile import ModelFile
from huegen.native.cpu import Cpu
from huegen.native.cuda import Cuda
from huegen.native.deferring import defer_norms
from huegen.native.kernels import prepare
from huegen.native.lowering import lower
from huegen.native.operators import UnsupportedError
from huegen.native.plan import Plan, make_plan, select


class NativeBackend:
    name = "native"

    def __init__(self, file: ModelFile, options: Options) -> None:
        self.gpu = None if options.cuda is None else Gpu(native_runtime(), options.cuda)
        self._processor = (
            Cuda(self.gpu, options.precision) if self.gpu else Cpu(options.threads, options.precision)
        )
        self._path = file.path
        try:
            lowered = lower(file.graph, file.metadata.shapes)
        except UnsupportedError as error:
            raise self._refusal(error) from error
        operators = lowered.operators if self.gpu else defer_norms(lowered.operators)
        # Only kernels are kept, so the file's own copy of the weights can go.
        self._kernels = [prepare(operator, self._processor) for operator in operators]
        self._loads = {name: prepare(load, self._processor) for name, load in lowered.loads.items()}
        self._boundaries = lowered.boundaries
        self._plans: dict[tuple[str, int], Plan] = {}

    def run(self, span: Stage, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
        key = span.name, outputs[span.outputs[0]].shape[0]
        if key not in self._plans:
            self._plans[key] = self._plan(span, key[1])
        self._processor.execute(self._plans[key], inputs, outputs)

    def _plan(self, span: Stage, batch: int) -> Plan:
        given, wanted = ([self._boundaries[name] for name in names] for names in (span.inputs, span.outputs))
        loads = [self._loads[name] for name in span.inputs if name in self._loads]
        try:
            return make_plan(
                select(self._kernels, given, wanted, loads), given + wanted, batch, self._processor
            )
        except UnsupportedError as error:
            raise self._refusal(error) from error

    def _refusal(self, error: UnsupportedError) -> CannotServeError:
        return CannotServeError(
            f"{self._path}: the native back end does not cover {error}. Use another back end."
        )
