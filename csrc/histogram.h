// What one sample contributes to a histogram, shared by the CPU and CUDA kernels.
#pragma once

#include "colour.h"

namespace huegen {

constexpr float kHistogramEpsilon = 1e-6f;

HUEGEN_INLINE float linear_light(float v) {
  return v > 0.04045f ? powf((v + 0.055f) / 1.055f, 2.4f) : v / 12.92f;
}

HUEGEN_INLINE float lab_curve(float v) { return v > 0.008856f ? cbrtf(v) : 7.787f * v + 16.f / 116; }

// sRGB to (L / 100, (a + 128) / 255, (b + 128) / 255), under D65.
HUEGEN_INLINE Colour scaled_lab(const Colour& colour) {
  const float r = linear_light(colour.v[0]), g = linear_light(colour.v[1]), b = linear_light(colour.v[2]);
  const float x = lab_curve((0.412453f * r + 0.357580f * g + 0.180423f * b) / 0.95047f);
  const float y = lab_curve(0.212671f * r + 0.715160f * g + 0.072169f * b);
  const float z = lab_curve((0.019334f * r + 0.119193f * g + 0.950227f * b) / 1.08883f);
  return {{1.16f * y - 0.16f, (500 * (x - y) + 128) / 255, (200 * (y - z) + 128) / 255, colour.v[3]}};
}

HUEGEN_INLINE Colour source_colour(const Histogram& op, int y, int x) {
  const size_t index = size_t(y) * op.picture.width + x;
  const Colour colour = op.picture.depth == Depth::k8    ? read_pixel<uint8_t>(op.picture, index)
                        : op.picture.depth == Depth::k16 ? read_pixel<uint16_t>(op.picture, index)
                                                         : read_pixel<float>(op.picture, index);
  return op.space == Space::kLab ? scaled_lab(colour) : colour;
}

HUEGEN_INLINE Colour sample_colour(const Histogram& op, int index) {
  const int row = index / op.columns, column = index % op.columns;
  const int height = op.picture.height, width = op.picture.width;
  if (!op.interpolate)
    return source_colour(op, part_start(height, op.rows, row), part_start(width, op.columns, column));
  const Span y = span_under(row, op.rows, height), x = span_under(column, op.columns, width);
  Colour sum = {};
  float alpha = 0;
  for (int corner = 0; corner < 4; ++corner) {
    const Colour colour = source_colour(op, corner & 2 ? y.second : y.first, corner & 1 ? x.second : x.first);
    const float weight =
        (corner & 2 ? y.share : 1 - y.share) * (corner & 1 ? x.share : 1 - x.share) * colour.v[3];
    sum = sum + colour * weight;
    alpha += weight;
  }
  sum = sum * (1 / greater(alpha, 1e-20f));
  sum.v[3] = alpha;
  return sum;
}

// A sample's weight, and three numbers whose differences or ratios are its coordinates.
HUEGEN_INLINE Colour sample_at(const Histogram& op, int index) {
  const Colour colour = sample_colour(op, index);
  const float r = colour.v[0], g = colour.v[1], b = colour.v[2];
  const bool is_lab = op.space == Space::kLab || op.space == Space::kScaledLab;
  const float intensity = is_lab ? r : sqrtf(r * r + g * g + b * b + kHistogramEpsilon);
  const float weight = colour.v[3] * (op.weighted ? intensity : 1.f);
  if (is_lab) return {{g, b, 0, weight}};
  const float total = r + g + b + kHistogramEpsilon;
  if (op.space == Space::kRgChroma) return {{r / total, g / total, 0, weight}};
  return {{logf(r + kHistogramEpsilon), logf(g + kHistogramEpsilon), logf(b + kHistogramEpsilon), weight}};
}

// Axis 0 is u and axis 1 is v.
HUEGEN_INLINE float coordinate(const Histogram& op, const Colour& sample, int plane, int axis) {
  const float r = sample.v[0], g = sample.v[1], b = sample.v[2];
  if (op.space != Space::kRgbUv) return axis ? g : r;
  if (plane == 1 || op.planes == 1) return g - (axis ? b : r);
  return plane == 0 ? r - (axis ? b : g) : b - (axis ? g : r);
}

template <class Op>
HUEGEN_INLINE float bin_centre(const Op& op, int bin) {
  return (op.low * (op.bins - 1 - bin) + op.high * bin) / (op.bins - 1);
}

// `distance` is in kernel widths.
template <Kernel kKernel>
HUEGEN_INLINE float kernel_weight(float distance) {
  const float square = distance * distance;
  if constexpr (kKernel == Kernel::kThresholding) {
    return square <= 1 ? 1.f : 0.f;
  } else if constexpr (kKernel == Kernel::kRbf) {
    return square < 87 ? expf(-square) : 0.f;  // beyond, the result is no normal float
  } else {
#ifdef __CUDA_ARCH__
    return __fdividef(1, 1 + square);
#else
    return 1 / (1 + square);
#endif
  }
}

// The derivative of a kernel weight by its distance.
template <Kernel kKernel>
HUEGEN_INLINE float kernel_slope(float distance, float weight) {
  if constexpr (kKernel == Kernel::kThresholding) return 0;
  return -2 * distance * weight * (kKernel == Kernel::kRbf ? 1 : weight);
}

// Calls function(constant), where the constant's ::value is the histogram's kernel.
template <class Op, class Function>
static void with_kernel(const Op& op, Function function) {
  switch (op.kernel) {
    case Kernel::kInverseQuadratic:
      return function(std::integral_constant<Kernel, Kernel::kInverseQuadratic>{});
    case Kernel::kRbf:
      return function(std::integral_constant<Kernel, Kernel::kRbf>{});
    case Kernel::kThresholding:
      return function(std::integral_constant<Kernel, Kernel::kThresholding>{});
  }
}

}  // namespace huegen
