// Applying a look to a video frame's own planes.
#pragma once

#include "cpu/looks.h"

namespace huegen::cpu::HUEGEN_ISA {

// One run of chroma samples, and the two rows of luma under it, which may be the same row.
template <class T, int kColumns>
void shift_run(const ShiftPlanes& op, T* top, T* bottom, T* __restrict blue, T* __restrict red,
               float* __restrict history) {
  // The samples of a block's row come as one word, so that vector code needs no shuffles to part them.
  using Word = std::conditional_t<kColumns == 1, T, std::conditional_t<sizeof(T) == 1, uint16_t, uint32_t>>;
  constexpr int kBits = 8 * sizeof(T), kLength = Run::kLength;
  alignas(64) Word words[2][kLength];
  alignas(64) float luma[2][kColumns][kLength], at[3][kLength], found[4 * kLength];
  const float peak = float((1 << op.bits) - 1), unit = 1 / peak, inertia = op.inertia, reach = op.reach,
              falloff = 2 / reach;
  const auto level = [peak](float value) { return int(clamp(value + 0.5f, 0.f, peak)); };
  std::memcpy(words[0], top, sizeof words[0]), std::memcpy(words[1], bottom, sizeof words[1]);
  for (int i = 0; i < kLength; ++i) {
    float sum = 0;
    HUEGEN_UNROLL
    for (int k = 0; k < 2 * kColumns; ++k)
      sum += luma[k / kColumns][k % kColumns][i] =
          int(words[k / kColumns][i] >> k % kColumns * kBits) & T(-1);
    at[0][i] = lesser(sum * (unit / (2 * kColumns)), 1.f);
    at[1][i] = lesser(blue[i] * unit, 1.f), at[2][i] = lesser(red[i] * unit, 1.f);
  }
  Run run;
  run.locate(at[0], at[1], at[2], op.size);
  run.read(op.table, found);
  for (int i = 0; i < kLength; ++i) {
    float change[3], apart = 0;
    HUEGEN_UNROLL
    for (int c = 0; c < 3; ++c) apart = greater(apart, fabsf(history[c * kLength + i] - found[4 * i + c]));
    const float share = inertia * clamp(2 - apart * falloff, 0.f, 1.f);
    HUEGEN_UNROLL
    for (int c = 0; c < 3; ++c)
      change[c] = history[c * kLength + i] =
          found[4 * i + c] + share * (history[c * kLength + i] - found[4 * i + c]);
    const float mean = at[0][i] * peak, slope = found[4 * i + 3];
    const auto shifted = [&](float own) {
      return level(own + change[0] + slope * (own - clamp(own, mean - reach, mean + reach)));
    };
    blue[i] = T(level(blue[i] + change[1])), red[i] = T(level(red[i] + change[2]));
    HUEGEN_UNROLL
    for (int row = 0; row < 2; ++row) {
      const unsigned left = shifted(luma[row][0][i]), right = shifted(luma[row][kColumns - 1][i]);
      words[row][i] = Word(kColumns == 1 ? left : left | right << kBits);
    }
  }
  std::memcpy(top, words[0], sizeof words[0]), std::memcpy(bottom, words[1], sizeof words[1]);
}

template <class T, int kColumns>
void shift_row(const ShiftPlanes& op, int row) {
  const ptrdiff_t top = row * op.block_rows, bottom = lesser<int>(top + op.block_rows, op.height) - 1;
  T* const lines[4] = {static_cast<T*>(op.luma) + top * op.luma_stride,
                       static_cast<T*>(op.luma) + bottom * op.luma_stride,
                       static_cast<T*>(op.blue) + ptrdiff_t(row) * op.blue_stride,
                       static_cast<T*>(op.red) + ptrdiff_t(row) * op.red_stride};
  constexpr int kSpan = kColumns * Run::kLength;
  int x = 0;
  float* history = op.history + size_t(row) * ceil_div(op.width, kSpan) * 3 * Run::kLength;
  for (; x + kSpan <= op.width; x += kSpan, history += 3 * Run::kLength)
    shift_run<T, kColumns>(op, lines[0] + x, lines[1] + x, lines[2] + x / kColumns, lines[3] + x / kColumns,
                           history);
  if (x == op.width) return;
  T last[4][kSpan];  // the rest of each line, with its last sample repeated
  const auto start = [&](int line) { return lines[line] + (line < 2 ? x : x / kColumns); };
  const auto count = [&](int line) { return ceil_div(op.width - x, line < 2 ? 1 : kColumns); };
  for (int line = 0; line < 4; ++line) {
    for (T& sample : last[line]) sample = start(line)[count(line) - 1];
    std::memcpy(last[line], start(line), count(line) * sizeof(T));
  }
  shift_run<T, kColumns>(op, last[0], last[1], last[2], last[3], history);
  for (int line = 0; line < 4; ++line) std::memcpy(start(line), last[line], count(line) * sizeof(T));
}

inline void run(const ShiftPlanes& op, int threads) {
  const int rows = ceil_div(op.height, op.block_rows), bands = lesser(rows, 4 * threads);
  const auto shift = op.bits == 8 ? (op.block_columns == 1 ? shift_row<uint8_t, 1> : shift_row<uint8_t, 2>)
                                  : (op.block_columns == 1 ? shift_row<uint16_t, 1> : shift_row<uint16_t, 2>);
  parallel_for(bands, threads, [&](int band) {
    for (int row = part_start(rows, bands, band); row < part_start(rows, bands, band + 1); ++row)
      shift(op, row);
  });
}

}  // namespace huegen::cpu::HUEGEN_ISA
