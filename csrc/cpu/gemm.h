// The one matrix product under every convolution, dense layer and histogram.
#pragma once

#include "cpu/lookahead.h"

namespace huegen::cpu::HUEGEN_ISA {

// c[n, row, :] (+)= sum over k, i of a[k, row, i] * w[n, k, i, :], for n < blocks, k < depth and i < 16.
// Strides are between successive k of a, n of w and n of c, in floats.
//
// Each n of w is read front to back and prefetched past its end, so callers lay weights out such that
// the next product continues where this one stops.
struct Gemm {
  const float* a;
  size_t a_stride;
  const float* w;
  size_t w_stride;
  float* c;
  size_t c_stride;
  int rows, depth, blocks;
  bool accumulate = false;
  Lookahead* lookahead = nullptr;
};

// For each k, a register tile asks for `lines` further cache lines of each of its n streams.
struct Prefetch {
  const float* start;
  size_t stride;
  int lines;
};

constexpr int kSquare = kBlock * kBlock;
constexpr int kDepthChunk = 8;  // this much of w stays in the first-level cache while the rows pass

// One register tile.
template <bool kPaired, int kRows, int kBlocks>
void multiply_tile(const Gemm& g, const Prefetch& prefetch) {
  Block sums[kRows][kBlocks];
  HUEGEN_UNROLL
  for (int r = 0; r < kRows; ++r) {
    HUEGEN_UNROLL
    for (int n = 0; n < kBlocks; ++n) sums[r][n] = splat(0);
  }
  const float *a = g.a, *w = g.w, *ahead = prefetch.start;
  const size_t w_stride = g.w_stride, ahead_stride = prefetch.stride;
  const int lines = prefetch.lines;
  for (int k = 0; k < g.depth; ++k, a += g.a_stride - kBlock) {
    for (int i = 0; i < kBlock; ++i, ++a, w += kBlock) {
      Block weights[kBlocks];
      HUEGEN_UNROLL
      for (int n = 0; n < kBlocks; ++n) weights[n] = load(w + n * w_stride);
      if (i < lines) {
        HUEGEN_UNROLL
        for (int n = 0; n < kBlocks; ++n) HUEGEN_PREFETCH(ahead + n * ahead_stride);
        ahead += kBlock;
      }
      HUEGEN_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Block value = splat(a[r * kBlock]);
        HUEGEN_UNROLL
        for (int n = 0; n < kBlocks; ++n) {
          if constexpr (kPaired)
            sums[r][n] = multiply_add_pairs(value, weights[n], sums[r][n]);
          else
            sums[r][n] = multiply_add(value, weights[n], sums[r][n]);
        }
      }
    }
  }
  const bool accumulate = g.accumulate;
  float* const c = g.c;
  const size_t c_stride = g.c_stride;
  HUEGEN_UNROLL
  for (int n = 0; n < kBlocks; ++n) {
    HUEGEN_UNROLL
    for (int r = 0; r < kRows; ++r) {
      float* out = c + n * c_stride + r * kBlock;
      store(out, accumulate ? sums[r][n] + load(out) : sums[r][n]);
    }
  }
}

constexpr int most_rows(int blocks) { return kAccumulators / blocks < 12 ? kAccumulators / blocks : 12; }

template <bool kPaired, int kBlocks = kTileBlocks, int kRows = most_rows(kBlocks)>
HUEGEN_FORCE_INLINE void dispatch_tile(const Gemm& tile, const Prefetch& prefetch) {
  if constexpr (kBlocks > 1 && kRows == most_rows(kBlocks)) {
    if (tile.blocks < kBlocks) return dispatch_tile<kPaired, kBlocks - 1>(tile, prefetch);
  }
  if constexpr (kRows > 1) {
    if (tile.rows < kRows) return dispatch_tile<kPaired, kBlocks, kRows - 1>(tile, prefetch);
  }
  multiply_tile<kPaired, kRows, kBlocks>(tile, prefetch);
}

// With kPaired, a and w are paired blocks, and the depth counts those.
template <bool kPaired = false>
void multiply(const Gemm& g) {
  Gemm tile = g;
  for (int n = 0; n < g.blocks; n += tile.blocks) {
    tile.blocks = ceil_div(g.blocks - n, ceil_div(g.blocks - n, kTileBlocks));
    const int tiles = ceil_div(g.rows, most_rows(tile.blocks)), lines = ceil_div(kBlock, tiles);
    const int base_rows = g.rows / tiles, taller_tiles = g.rows % tiles;
    for (int k = 0; k < g.depth; k += tile.depth) {
      tile.depth = lesser(kDepthChunk, g.depth - k);
      tile.w = g.w + n * g.w_stride + size_t(k) * kSquare;
      tile.accumulate = g.accumulate || k > 0;
      // The row tiles share the fetching of the next chunk, so memory and arithmetic overlap evenly.
      for (int t = 0, row = 0; t < tiles; ++t, row += tile.rows) {
        tile.rows = base_rows + (t < taller_tiles);
        tile.a = g.a + k * g.a_stride + row * kBlock;
        tile.c = g.c + n * g.c_stride + row * kBlock;
        const int fetched = lesser(t * lines, kBlock);
        Prefetch prefetch = {tile.w + tile.depth * (kSquare + fetched * kBlock), g.w_stride,
                             lesser(lines, kBlock - fetched)};
        if (g.lookahead && g.lookahead->is_used()) {
          const int each = kBlock / tile.blocks;
          const float* start = g.lookahead->take(each * tile.blocks * tile.depth);
          prefetch = {start, size_t(each) * tile.depth * kBlock, start ? each : 0};
        }
        dispatch_tile<kPaired>(tile, prefetch);
      }
    }
  }
}

}  // namespace huegen::cpu::HUEGEN_ISA
