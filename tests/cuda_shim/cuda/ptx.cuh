// csrc/cuda/ptx.cuh, in plain C++. Fragment layouts are those of the PTX manual.
#pragma once

#include <cuda_runtime.h>

namespace huegen::cuda {

using shim::commit_copies;
using shim::dynamic_shared;

inline void await_earlier_kernels() {}

inline uint32_t pack_halves(float low, float high) {
  return __builtin_bit_cast(uint16_t, _Float16(low)) | uint32_t{__builtin_bit_cast(uint16_t, _Float16(high))}
                                                           << 16;
}

inline float2 unpack_halves(uint32_t pair) {
  return {float(__builtin_bit_cast(_Float16, uint16_t(pair))),
          float(__builtin_bit_cast(_Float16, uint16_t(pair >> 16)))};
}

inline uint32_t multiply_add_halves(uint32_t a, uint32_t b, uint32_t c) {
  const float2 x = unpack_halves(a), y = unpack_halves(b), z = unpack_halves(c);
  return pack_halves(x.x * y.x + z.x, x.y * y.y + z.y);
}

inline uint32_t multiply_halves(uint32_t a, uint32_t b) { return multiply_add_halves(a, b, 0); }

template <bool kReused>
void copy_async(uint4* target, const uint4* source, bool valid = true) {
  const volatile uint32_t readable = source->x;
  (void)readable;
  shim::copy_async(target, valid ? *source : uint4{});
}

template <int kPending>
void await_copies() {
  shim::await_copies(kPending);
}

inline uint4 load_matrices(const uint4* row) {
  struct Lane {
    uint32_t row[4], result[4];
  } mine = {{row->x, row->y, row->z, row->w}, {}};
  shim::meet_warp(&mine, [](void** all) {
    Lane** lanes = reinterpret_cast<Lane**>(all);
    for (int i = 0; i < 32; ++i) {
      for (int matrix = 0; matrix < 4; ++matrix)
        lanes[i]->result[matrix] = lanes[matrix * 8 + i / 4]->row[i % 4];
    }
  });
  return {mine.result[0], mine.result[1], mine.result[2], mine.result[3]};
}

// Lane 4g + t holds word t of both halves of rows g and g + 8 of a, and of column g of b, and
// receives columns 2t and 2t + 1 of rows g and g + 8.
template <int kPerWord>
void emulate_mma(float (&d)[4], const uint4& a, uint32_t b0, uint32_t b1) {
  struct Lane {
    uint32_t a[4], b[2];
    float* d;
  } mine = {{a.x, a.y, a.z, a.w}, {b0, b1}, d};
  shim::meet_warp(&mine, [](void** all) __attribute__((no_sanitize("address", "undefined"))) {
    Lane** lanes = reinterpret_cast<Lane**>(all);
    float rows[16][16] = {}, columns[8][16] = {};
    for (int i = 0; i < 32; ++i) {
      for (int word = 0; word < 6; ++word) {
        const uint32_t bits = word < 4 ? lanes[i]->a[word] : lanes[i]->b[word - 4];
        float* out = word < 4 ? &rows[i / 4 + word % 2 * 8][word / 2 * 8] : &columns[i / 4][(word - 4) * 8];
        const float2 values = kPerWord == 2 ? unpack_halves(bits) : float2{__uint_as_float(bits), 0};
        out[i % 4 * 2] = values.x, out[i % 4 * 2 + 1] = values.y;
      }
    }
    for (int i = 0; i < 32; ++i) {
      for (int j = 0; j < 4; ++j) {
        float sum = 0;
        for (int k = 0; k < 16; ++k) sum += rows[i / 4 + j / 2 * 8][k] * columns[i % 4 * 2 + j % 2][k];
        lanes[i]->d[j] += sum;
      }
    }
  });
}

inline void mma_half(float (&d)[4], const uint4& a, uint32_t b0, uint32_t b1) {
  emulate_mma<2>(d, a, b0, b1);
}
inline void mma_float(float (&d)[4], const uint4& a, uint32_t b0, uint32_t b1) {
  emulate_mma<1>(d, a, b0, b1);
}

}  // namespace huegen::cuda
