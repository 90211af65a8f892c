// Applying looks to whole pictures.
#pragma once

#include <cstring>

#include "cpu/bytes.h"
#include "cpu/quads.h"
#include "cpu/threads.h"
#include "look_up.h"

namespace huegen::cpu::HUEGEN_ISA {

// Pixels go through a LUT in runs: vector code finds their tetrahedra, and only the table is read one
// pixel at a time. Gather instructions would be slower than that.
struct Run {
  static constexpr int kLength = 64;
  alignas(64) int offsets[4][kLength];  // of the nodes, in floats
  alignas(64) float shares[4][kLength];

  HUEGEN_FORCE_INLINE void locate(const float* __restrict r, const float* __restrict g,
                                  const float* __restrict b, int size) {
    for (int i = 0; i < kLength; ++i) {
      const Tetrahedron at = tetrahedron_at(r[i], g[i], b[i], size);
      HUEGEN_UNROLL
      for (int k = 0; k < 4; ++k) offsets[k][i] = 4 * at.nodes[k], shares[k][i] = at.shares[k];
    }
  }

  HUEGEN_FORCE_INLINE void read(const float* table, float* __restrict colours) const {
    for (int first = 0; first < kLength; first += kBlock / 4) {
      HUEGEN_UNROLL
      for (int i = 0; i < kBlock; i += kLanes) {
        Vec sum = splat_vec(0);
        HUEGEN_UNROLL
        for (int k = 0; k < 4; ++k)
          sum = fused(gather_quads(table, offsets[k] + first, i), repeat_each(shares[k] + first, i), sum);
        store_vec(colours + 4 * first + i, sum);
      }
    }
  }
};

// Reads and writes up to 8 samples past the run, which the next pixels then overwrite.
template <class T, int kChannels>
void recolour_run(const ApplyLut& op, const T* __restrict in, T* __restrict out) {
  alignas(64) float planes[3][Run::kLength], colours[4 * Run::kLength];
  alignas(64) T padded[4 * Run::kLength];
  constexpr bool kHasWords = std::is_same_v<T, uint8_t> && kChannels == 3 && kShufflesBytes;
  if constexpr (kHasWords) {
    alignas(64) uint32_t words[Run::kLength];
    for (int i = 0; i < Run::kLength; i += kLanes) widen_pixels(in + 3 * i, words + i);
    for (int i = 0; i < Run::kLength; ++i) {
      HUEGEN_UNROLL
      for (int c = 0; c < 3; ++c) planes[c][i] = int(words[i] >> 8 * c & 255) * (1 / 255.f);
    }
  } else {
    for (int i = 0; i < Run::kLength; ++i) {
      HUEGEN_UNROLL
      for (int c = 0; c < 3; ++c) planes[c][i] = to_unit(in[i * kChannels + c]);
    }
  }
  for (int c = 0; c < 3 && op.curves; ++c) {
    for (float& value : planes[c]) value = shaped(op, c, value);
  }
  Run run;
  run.locate(planes[0], planes[1], planes[2], op.size);
  run.read(op.table, colours);
  if constexpr (kHasWords) {
    for (int i = 0; i < Run::kLength; i += kLanes) narrow_pixels(colours + 4 * i, out + 3 * i);
    return;
  }
  for (int i = 0; i < 4 * Run::kLength; ++i) padded[i] = from_unit<T>(colours[i]);
  HUEGEN_UNROLL
  for (int i = 0; i < Run::kLength; ++i) {
    std::memcpy(out + i * kChannels, padded + 4 * i, 4 * sizeof(T));
    if (kChannels == 4) out[4 * i + 3] = in[4 * i + 3];
  }
}

template <class T, int kChannels>
void recolour_pixels(const ApplyLut& op, int first, int end) {
  const T* in = static_cast<const T*>(op.picture.data) + size_t(first) * kChannels;
  T* out = static_cast<T*>(op.y) + size_t(first) * kChannels;
  for (; end - first >= Run::kLength + 3; first += Run::kLength) {
    // Runs are too far apart in time for the processor to see a stream in them.
    for (int i = 0; i < Run::kLength * kChannels; i += 64 / sizeof(T))
      HUEGEN_PREFETCH(in + i + 4096 / sizeof(T)), HUEGEN_PREFETCH(out + i + 4096 / sizeof(T));
    recolour_run<T, kChannels>(op, in, out);
    in += Run::kLength * kChannels, out += Run::kLength * kChannels;
  }
  T last_in[9 * Run::kLength] = {}, last_out[9 * Run::kLength];
  std::memcpy(last_in, in, (end - first) * kChannels * sizeof(T));
  for (int i = 0; i < end - first; i += Run::kLength)
    recolour_run<T, kChannels>(op, last_in + i * kChannels, last_out + i * kChannels);
  std::memcpy(out, last_out, (end - first) * kChannels * sizeof(T));
}

inline void run(const ApplyLut& op, int threads) {
  const int pixels = op.picture.height * op.picture.width,
            parts = lesser(ceil_div(pixels, 1 << 14), 4 * threads);
  with_sample_type(op.picture, [&](auto sample) {
    using T = decltype(sample);
    parallel_for(parts, threads, [&](int part) {
      (op.picture.channels == 3
           ? recolour_pixels<T, 3>
           : recolour_pixels<T, 4>)(op, part_start(pixels, parts, part), part_start(pixels, parts, part + 1));
    });
  });
}

inline void run(const ApplyGrid& shared_op, int threads) {
  const int height = shared_op.picture.height, bands = lesser(height, 8 * threads);
  with_sample_type(shared_op.picture, [&](auto sample) {
    parallel_for(bands, threads, [&](int band) {
      const ApplyGrid op =
          shared_op;  // a local copy cannot alias the output, so its fields stay in registers
      for (int y = part_start(height, bands, band); y < part_start(height, bands, band + 1); ++y) {
        for (int x = 0; x < op.picture.width; ++x) recolour_pixel<decltype(sample)>(op, y, x);
      }
    });
  });
}

}  // namespace huegen::cpu::HUEGEN_ISA
