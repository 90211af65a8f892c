"""The optimiser of HistoGAN."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

_PIECE = 1 << 20  # elements; with fewer, threads would mostly wait for each other


class DiffGrad(torch.optim.Optimizer):
    """Adam, slowed where the gradient has barely changed since the last step (Dubey et al. 2019)."""

    def __init__(
        self, params: Iterable[Any], lr: float, betas: tuple[float, float], eps: float = 1e-8
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            for parameter in group["params"]:
                if (gradient := parameter.grad) is None:
                    continue
                state = self.state[parameter]
                if not state:
                    state.update({name: torch.zeros_like(parameter) for name in ("mean", "square", "last")})
                    state["step"] = 0
                state["step"] += 1
                rate = group["lr"] * (1 - beta2 ** state["step"]) ** 0.5 / (1 - beta1 ** state["step"])
                whole = parameter, gradient, state["mean"], state["square"], state["last"]
                for weight, slope, mean, square, last in _pieces(whole):
                    mean.lerp_(slope, 1 - beta1)
                    square.mul_(beta2).addcmul_(slope, slope, value=1 - beta2)
                    friction = last.sub_(slope).abs_().sigmoid_()
                    weight.addcdiv_(friction.mul_(mean), square.sqrt().add_(group["eps"]), value=-rate)
                    last.copy_(slope)


def _pieces(tensors: Sequence[Tensor]) -> Iterable[Sequence[Tensor]]:
    """On a CPU, small enough to stay in the cache through all the passes over them."""
    first = tensors[0]
    if not first.is_cpu or first.numel() <= _PIECE:
        return [tensors]
    return zip(*(each.split(max(1, _PIECE * len(first) // first.numel())) for each in tensors), strict=True)
