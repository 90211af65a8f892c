"""Model-local ONNX functions. General engines inline them; the native back end knows them by name."""

import onnx

from huegen.graph import DOMAIN

_HEADER = f'<domain: "{DOMAIN}", opset_import: ["" : 18]>'
_STYLED_CONV = """
    spatial = Constant<value_ints = [2, 3]>()
    per_channel = Unsqueeze(style, spatial)
    styled = Mul(x, per_channel)
"""
_SOURCES = (
    f"""
    ModulatedConv <pads> (x, weight, style) => (y) {{
        {_STYLED_CONV}
        y = Conv<pads: ints = @pads>(styled, weight)
    }}""",
    f"""
    DemodulatedConv <pads> (x, weight, style) => (y) {{
        {_STYLED_CONV}
        summed = Conv<pads: ints = @pads>(styled, weight)
        energy = ReduceSumSquare<keepdims = 0>(weight, spatial)
        squares = Mul(style, style)
        variance = Gemm<transB = 1>(squares, energy)
        epsilon = Constant<value_float = 1e-8>()
        padded = Add(variance, epsilon)
        deviation = Sqrt(padded)
        inverse = Reciprocal(deviation)
        demodulation = Unsqueeze(inverse, spatial)
        y = Mul(summed, demodulation)
    }}""",
    """
    AddNoise <corner> (x, noise, weight, bias) => (y) {
        starts = Constant<value_ints = [0, 0]>()
        ends = Constant<value_ints: ints = @corner>()
        axes = Constant<value_ints = [1, 2]>()
        cropped = Slice(noise, starts, ends, axes)
        turned = Transpose<perm = [0, 2, 1]>(cropped)
        channel_axis = Constant<value_ints = [1]>()
        plane = Unsqueeze(turned, channel_axis)
        typed = CastLike(plane, weight)
        per_channel = Constant<value_ints = [1, -1, 1, 1]>()
        scale = Reshape(weight, per_channel)
        shift = Reshape(bias, per_channel)
        scaled = Mul(typed, scale)
        shifted = Add(x, shift)
        y = Add(shifted, scaled)
    }""",
)


def local_functions() -> list[onnx.FunctionProto]:
    return [onnx.parser.parse_function(_HEADER + source) for source in _SOURCES]
