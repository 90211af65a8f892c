// A smooth LUT from its coefficients, and the gradient back to them, for some of its nodes.
#pragma once

#include <math.h>

#include <cstring>

#include "cpu/quads.h"

namespace huegen::cpu::HUEGEN_ISA {

constexpr int kSmoothSteps[3] = {1, kSmoothSize, kSmoothSize * kSmoothSize};  // between nodes, by channel

// For |x| <= 80, to 3e-7. Unlike expf, it vectorises.
HUEGEN_FORCE_INLINE float quick_exp(float x) {
  const int32_t biased = int32_t(x * 1.44269504f + 127.5f), bits = biased * (1 << 23);
  const float r = x - (biased - 127) * 0.69314718f;
  float power;
  std::memcpy(&power, &bits, 4);
  return power *
         (1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f)))))));
}

// Writes the listed nodes' colours, and to slopes[count, 4] the slope of each channel by its own movement.
inline void place_nodes(const SmoothLut& op, const int* nodes, int count, float* slopes) {
  constexpr int kStep = 16;
  const int terms = op.terms;
  const float low = op.low, high = op.high, *coefficients = op.coefficients;
  for (int first = 0; first < count; first += kStep) {
    const int length = lesser(kStep, count - first);
    alignas(64) float moves[4 * kStep] = {}, colours[4 * kStep] = {};
    for (int j = 0; j < length; ++j) {
      const float* basis = op.basis + size_t(nodes[first + j]) * terms;
      Block sums[3] = {splat(0), splat(0), splat(0)};
      for (int i = 0; i < terms; i += kBlock) {
        HUEGEN_UNROLL
        for (int c = 0; c < 3; ++c)
          sums[c] = multiply_add(load(basis + i), load(coefficients + c * terms + i), sums[c]);
      }
      HUEGEN_UNROLL
      for (int c = 0; c < 3; ++c) {
        moves[4 * j + c] = sum_of_lanes(sums[c]);
        colours[4 * j + c] =
            unsigned(nodes[first + j]) / kSmoothSteps[c] % kSmoothSize * (1.f / (kSmoothSize - 1));
      }
    }
    HUEGEN_VECTORISE
    for (int i = 0; i < 4 * kStep; ++i) {
      const float above = (colours[i] - low) * quick_exp(clamp(moves[i], -30.f, 30.f)),
                  below = high - colours[i];
      const float value = low + (high - low) * above / (above + below);
      const float slope = (value - low) * (high - value) / (high - low);
      colours[i] = clamp(value, 0.f, 1.f), moves[i] = fabsf(value - colours[i]) > 1e-6f ? 0 : slope;
    }
    for (int j = 0; j < length; ++j) {
      store_quad(op.y + 4 * nodes[first + j], load_quad(colours + 4 * j));
      if (slopes) store_quad(slopes + 4 * (first + j), load_quad(moves + 4 * j));
    }
  }
}

// From the gradient by the listed nodes' movements, [count, 4], to that by the coefficients.
inline void gather_nodes(const SmoothLut& op, const int* nodes, int count, const float* by_moves, float* y) {
  constexpr int kStep = 16, kWidth = kAccumulators >= 12 ? 4 : 1;
  const int terms = op.terms;
  std::memset(y, 0, 3 * terms * sizeof(float));
  for (int end = count; end > 0; end -= kStep) {  // backwards, to meet the rows that are still in the cache
    for (int i = 0; i < terms; i += kWidth * kBlock) {
      Block sums[3 * kWidth];
      const auto place = [&](int s) { return y + s % 3 * terms + i + s / 3 * kBlock; };
      HUEGEN_UNROLL
      for (int s = 0; s < 3 * kWidth; ++s) sums[s] = load(place(s));
      for (int j = greater(end - kStep, 0); j < end; ++j) {
        const float* basis = op.basis + size_t(nodes[j]) * terms + i;
        HUEGEN_UNROLL
        for (int s = 0; s < 3 * kWidth; ++s)
          sums[s] = multiply_add(by_moves[4 * j + s % 3], load(basis + s / 3 * kBlock), sums[s]);
      }
      HUEGEN_UNROLL
      for (int s = 0; s < 3 * kWidth; ++s) store(place(s), sums[s]);
    }
  }
}

inline void run(const SmoothLut& op, int) {
  int nodes[kSmoothNodes];
  for (int node = 0; node < kSmoothNodes; ++node) nodes[node] = node;
  place_nodes(op, nodes, kSmoothNodes, nullptr);
}

}  // namespace huegen::cpu::HUEGEN_ISA
