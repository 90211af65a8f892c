"""Layers shared between families. On export, the modulated ones become model-local ONNX functions."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SLOPE = 0.2


def lrelu(x: Tensor) -> Tensor:
    return F.leaky_relu(x, SLOPE)


def upsample(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0, mode="bilinear")


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2)
    nn.init.kaiming_normal_(layer.weight)
    return layer


def _onnx_function(name: str, inputs: list[Tensor], channels: int, **attributes: Any) -> Tensor:
    """A call to one of the functions in huegen_export.functions."""
    x = inputs[0]
    shape = (x.shape[0], channels, *x.shape[2:])
    return torch.onnx.ops.symbolic(
        f"huegen::{name}", inputs, attributes, dtype=x.dtype, shape=shape, version=1
    )


class Mapping(nn.Module):
    """Dense layers, each followed by a leaky ReLU."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        dense = [nn.Linear(*pair) for pair in pairwise(widths)]
        for layer in dense:
            nn.init.kaiming_normal_(layer.weight)
        self.layers = nn.ModuleList(dense)

    def forward(self, x: Tensor) -> Tensor:
        x = x.flatten(1)
        for layer in self.layers:
            x = lrelu(layer(x))
        return x


class ModulatedConv(nn.Module):
    """StyleGAN2 Eq. 1-3, scaling activations instead of weights so that exported weights stay constant."""

    def __init__(
        self, inputs: int, outputs: int, latent: int, size: int = 3, demodulate: bool = True
    ) -> None:
        super().__init__()
        self.demodulate = demodulate
        self.to_style = nn.Linear(latent, inputs)
        self.weight = nn.Parameter(nn.init.kaiming_normal_(torch.empty(outputs, inputs, size, size)))

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        style: Tensor = self.to_style(w) + 1  # [B, I]
        padding = self.weight.shape[-1] // 2
        if torch.onnx.is_in_onnx_export():
            name = "DemodulatedConv" if self.demodulate else "ModulatedConv"
            return _onnx_function(name, [x, self.weight, style], len(self.weight), pads=[padding] * 4)
        y = F.conv2d(x * style[..., None, None], self.weight, padding=padding)
        if not self.demodulate:
            return y
        with torch.autocast(x.device.type, enabled=False):  # the squares overflow half precision
            energy = self.weight.square().sum(dim=(2, 3))  # [O, I]
            demodulation = (style.to(energy.dtype).square() @ energy.T + 1e-8).rsqrt()  # [B, O]
        return y * demodulation[..., None, None].to(y.dtype)


class Noise(nn.Module):
    """Adds the noise image's top-left corner, transposed as in HistoGAN, scaled and shifted per channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(channels, 1))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        height, width = x.shape[2:]
        if torch.onnx.is_in_onnx_export():
            inputs = [x, noise, self.weight, self.bias]
            return _onnx_function("AddNoise", inputs, len(self.bias), corner=[width, height])
        corner = noise[:, None, :width, :height].mT
        return torch.addcmul(x + self.bias[:, None, None], corner, self.weight[..., None])
