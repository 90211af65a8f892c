// Winograd's 36 products from untransformed weights: [in_blocks, 3 dy, 3 dx, 16 in, 16 out] for one output
// block. On a small map, reading four times the weights would cost more than transforming them in registers.
#pragma once

#include "cpu/gemm.h"

namespace huegen::cpu::HUEGEN_ISA {

// The 36 matrices of one side of the products. Each is [blocks, tiles, 16].
template <class T>
struct WinogradSide {
  T* data;
  size_t point_stride, block_stride;
};

// Row kPoint of G, without its factor, applied to three taps.
template <int kPoint>
HUEGEN_FORCE_INLINE Vec filter_point(Vec a, Vec b, Vec c) {
  if constexpr (kPoint == 0 || kPoint == 5) return kPoint ? c : a;
  if constexpr (kPoint == 1 || kPoint == 2) return kPoint == 1 ? add(add(a, c), b) : sub(add(a, c), b);
  return fused(splat_vec(kPoint == 3 ? 2 : -2), b, fused(splat_vec(4), c, a));
}
constexpr float kFilterFactors[6] = {1 / 4.f, -1 / 6.f, -1 / 6.f, 1 / 24.f, 1 / 24.f, 1};

constexpr int kCompactTiles = 4,
              kCompactDepth = 2;  // that many blocks' weights stay in the first-level cache
constexpr int kCompactPoints = kAccumulators * kVecs >= 20 ? 6 : 3;

// Points (kY, kX...) of kTiles tiles, for one vector of output channels. It asks for 3 cache lines at `ahead`
// for every two input channels.
template <int kY, int kTiles, int... kX>
void multiply_points(WinogradSide<const float> in, const float* weights, int depth, WinogradSide<float> out,
                     bool accumulate, const float* ahead) {
  constexpr int kPoints = sizeof...(kX), kFirst = 6 * kY + (kX + ...) / kPoints - (kPoints - 1) / 2;
  Vec sums[kPoints][kTiles];
  HUEGEN_UNROLL
  for (int p = 0; p < kPoints; ++p) {
    HUEGEN_UNROLL
    for (int t = 0; t < kTiles; ++t) sums[p][t] = splat_vec(0);
  }
  for (int k = 0; k < depth; ++k, weights += 8 * kSquare) {
    const float* a = in.data + kFirst * in.point_stride + k * in.block_stride;
    for (int i = 0; i < kBlock; ++i, ++a, weights += kBlock) {
      if (ahead) HUEGEN_PREFETCH(ahead), HUEGEN_PREFETCH(ahead + kBlock / 2), ahead += 3 * kBlock / 2;
      const auto column = [&](int dx) {
        const float* tap = weights + dx * kSquare;
        return filter_point<kY>(load_vec(tap), load_vec(tap + 3 * kSquare), load_vec(tap + 6 * kSquare));
      };
      const Vec left = column(0), middle = column(1), right = column(2);
      const Vec filter[] = {filter_point<kX>(left, middle, right)...};
      HUEGEN_UNROLL
      for (int p = 0; p < kPoints; ++p) {
        HUEGEN_UNROLL
        for (int t = 0; t < kTiles; ++t)
          sums[p][t] = fused(splat_vec(a[p * in.point_stride + t * kBlock]), filter[p], sums[p][t]);
      }
    }
  }
  HUEGEN_UNROLL
  for (int p = 0; p < kPoints; ++p) {
    const Vec factor = splat_vec(kFilterFactors[kY] * kFilterFactors[kFirst % 6 + p]);
    HUEGEN_UNROLL
    for (int t = 0; t < kTiles; ++t) {
      float* sum = out.data + (kFirst + p) * out.point_stride + t * kBlock;
      store_vec(sum, fused(sums[p][t], factor, accumulate ? load_vec(sum) : splat_vec(0)));
    }
  }
}

template <int kTiles, int... kY>
void multiply_all_points(WinogradSide<const float> in, const float* weights, int depth,
                         WinogradSide<float> out, bool accumulate, const float* ahead) {
  const auto ahead_of = [&](int y) { return ahead ? ahead + y * depth * 3 * kSquare / 2 : nullptr; };
  for (int v = 0; v < kVecs; ++v, weights += kLanes, out.data += kLanes, ahead = nullptr) {
    if constexpr (kCompactPoints == 6) {
      (multiply_points<kY, kTiles, 0, 1, 2, 3, 4, 5>(in, weights, depth, out, accumulate, ahead_of(kY)), ...);
    } else {
      (multiply_points<kY, kTiles, 0, 1, 2>(in, weights, depth, out, accumulate, ahead_of(kY)), ...);
      (multiply_points<kY, kTiles, 3, 4, 5>(in, weights, depth, out, accumulate, nullptr), ...);
    }
  }
}

// For `blocks` output blocks, whose weights follow each other.
inline void multiply_compact(WinogradSide<const float> in, const float* weights, WinogradSide<float> out,
                             int tiles, int in_blocks, int blocks) {
  const auto weights_of = [&](int n, int k) { return weights + (size_t(n) * in_blocks + k) * 9 * kSquare; };
  for (int k = 0; k < in_blocks; k += kCompactDepth) {
    const int depth = lesser(kCompactDepth, in_blocks - k);
    for (int n = 0; n < blocks; ++n) {
      const float* next = n + 1 < blocks          ? weights_of(n + 1, k)
                          : k + depth < in_blocks ? weights_of(0, k + depth)
                                                  : weights_of(blocks, 0);
      for (int t = 0, count; t < tiles; t += count) {
        count = tiles - t >= kCompactTiles ? kCompactTiles : 1;
        (count > 1 ? multiply_all_points<kCompactTiles, 0, 1, 2, 3, 4, 5>
                   : multiply_all_points<1, 0, 1, 2, 3, 4, 5>)({in.data + k * in.block_stride + t * kBlock,
                                                                in.point_stride, in.block_stride},
                                                               weights_of(n, k), depth,
                                                               {out.data + n * out.block_stride + t * kBlock,
                                                                out.point_stride, 0},
                                                               k > 0, t ? nullptr : next);
      }
    }
  }
}

}  // namespace huegen::cpu::HUEGEN_ISA
