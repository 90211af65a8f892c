// Quad: the four floats of a colour, in one register.
#pragma once

#include "cpu/simd.h"

namespace huegen::cpu::HUEGEN_ISA {

// Of a row of quads, the vector that starts at float `i`: gather_quads takes quad j from table + at[j],
// and repeat_each makes it four times p[j].
// clang-format off
#if defined(HUEGEN_ISA_avx512) || defined(HUEGEN_ISA_avx2)
using Quad = __m128;
inline Quad load_quad(const float* p) { return _mm_loadu_ps(p); }
inline void store_quad(float* p, Quad q) { _mm_storeu_ps(p, q); }
inline Quad add_scaled(Quad sum, Quad a, float b) { return _mm_fmadd_ps(a, _mm_set1_ps(b), sum); }
#endif
#if defined(HUEGEN_ISA_avx512)
inline Vec gather_quads(const float* table, const int* at, int i) {
  Vec quads = _mm512_maskz_broadcast_f32x4(0xffff, load_quad(table + at[i / 4]));
  quads = _mm512_mask_broadcast_f32x4(quads, 0x00f0, load_quad(table + at[i / 4 + 1]));
  quads = _mm512_mask_broadcast_f32x4(quads, 0x0f00, load_quad(table + at[i / 4 + 2]));
  return _mm512_mask_broadcast_f32x4(quads, 0xf000, load_quad(table + at[i / 4 + 3]));
}
inline Vec repeat_each(const float* p, int i) {
  const __m512i choices = _mm512_set_epi32(3, 3, 3, 3, 2, 2, 2, 2, 1, 1, 1, 1, 0, 0, 0, 0);
  return _mm512_maskz_permutevar_ps(0xffff, _mm512_maskz_broadcast_f32x4(0xffff, load_quad(p + i / 4)), choices);
}
#elif defined(HUEGEN_ISA_avx2)
inline Vec gather_quads(const float* table, const int* at, int i) { return _mm256_loadu2_m128(table + at[i / 4 + 1], table + at[i / 4]); }
inline Vec repeat_each(const float* p, int i) { return _mm256_blend_ps(splat_vec(p[i / 4]), splat_vec(p[i / 4 + 1]), 0xf0); }
#else
inline Vec gather_quads(const float* table, const int* at, int i) { return load_vec(table + at[i / 4] + i % 4); }
inline Vec repeat_each(const float* p, int i) { return splat_vec(p[i / 4]); }
#if defined(HUEGEN_ISA_neon)
using Quad = float32x4_t;
inline Quad load_quad(const float* p) { return vld1q_f32(p); }
inline void store_quad(float* p, Quad q) { vst1q_f32(p, q); }
inline Quad add_scaled(Quad sum, Quad a, float b) { return vfmaq_n_f32(sum, a, b); }
#else
struct Quad { float v[4]; };
inline Quad load_quad(const float* p) { return {{p[0], p[1], p[2], p[3]}}; }
inline void store_quad(float* p, Quad q) { for (int i = 0; i < 4; ++i) p[i] = q.v[i]; }
inline Quad add_scaled(Quad sum, Quad a, float b) { for (int i = 0; i < 4; ++i) sum.v[i] += a.v[i] * b; return sum; }
#endif
#endif
// clang-format on

HUEGEN_FORCE_INLINE float sum_of_lanes(Block block) {
  alignas(64) float lanes[kBlock];
  store(lanes, block);
  const auto quad = [&](int i) { return load_quad(lanes + 4 * i); };
  store_quad(lanes, add_scaled(add_scaled(quad(0), quad(1), 1), add_scaled(quad(2), quad(3), 1), 1));
  return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

}  // namespace huegen::cpu::HUEGEN_ISA
