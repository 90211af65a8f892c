"""The optimiser of HistoGAN."""

from collections.abc import Iterable
from typing import Any

import torch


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
                state["mean"].lerp_(gradient, 1 - beta1)
                state["square"].mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
                friction = state["last"].sub_(gradient).abs_().sigmoid_()
                rate = group["lr"] * (1 - beta2 ** state["step"]) ** 0.5 / (1 - beta1 ** state["step"])
                spread = state["square"].sqrt().add_(group["eps"])
                parameter.addcdiv_(friction.mul_(state["mean"]), spread, value=-rate)
                state["last"].copy_(gradient)
