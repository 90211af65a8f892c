"""Leaving an instance norm's pass over memory to a convolution that reads the same map anyway. CPU only."""

import copy
from collections import defaultdict
from collections.abc import Sequence

from huegen.native.operators import BLOCK, Conv, InstanceNorm, Operator, Tensor


def defer_norms(operators: Sequence[Operator]) -> list[Operator]:
    result = [copy.copy(op) for op in operators]
    makers, readers = {op.y: op for op in result}, defaultdict(list)
    for op in result:
        for name, value in vars(op).items():
            if isinstance(value, Tensor) and name != "y":
                readers[value].append(op)
    for norm in [op for op in result if isinstance(op, InstanceNorm)]:
        numbers = Tensor("plain", (norm.x.blocks, 3, BLOCK))
        if norm.residual is None:
            match readers[norm.y]:
                case [Conv(x=norm.y, x2=None, style=None) as conv]:
                    conv.x, conv.x_norm = norm.x, numbers
                case _:
                    continue
        else:
            match makers.get(norm.residual), readers[norm.residual]:
                case Conv(residual=None) as conv, [_]:  # the two swap roles in their sum
                    conv.y, conv.residual, conv.residual_norm = norm.y, norm.x, numbers
                    result.remove(conv)
                    result.insert(result.index(norm) + 1, conv)
                case _:
                    continue
        norm.y, norm.residual, norm.deferred = numbers, None, True
    return result
