// One vector's worth of 8-bit RGB pixels, in and out. Compilers do this well enough only for NEON.
#pragma once

#include "cpu/simd.h"

namespace huegen::cpu::HUEGEN_ISA {

// Each pixel to the low three bytes of a word.
void widen_pixels(const uint8_t* pixels, uint32_t* words);
// Quads in [0, 1] to pixels, clamped and rounded.
void narrow_pixels(const float* quads, uint8_t* pixels);

// clang-format off
#if defined(HUEGEN_ISA_avx512) || defined(HUEGEN_ISA_avx2)
constexpr bool kShufflesBytes = true;
inline __m128i widening() { return _mm_setr_epi8(0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0); }
inline __m128i narrowing() { return _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0); }
#else
constexpr bool kShufflesBytes = false;
#endif

// Packing works within 128 bits, so it leaves the pixels transposed.
#if defined(HUEGEN_ISA_avx512)
inline void widen_pixels(const uint8_t* pixels, uint32_t* words) {
  const __m512i fours = _mm512_setr_epi32(0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0);
  const __m512i spread = _mm512_maskz_permutexvar_epi32(0xffff, fours, _mm512_maskz_loadu_epi32(0xfff, pixels));
  _mm512_storeu_si512(words, _mm512_shuffle_epi8(spread, _mm512_maskz_broadcast_i32x4(0xffff, widening())));
}
inline void narrow_pixels(const float* quads, uint8_t* pixels) {
  const auto levels = [&](int i) { return _mm512_maskz_cvtps_epi32(0xffff, _mm512_maskz_min_ps(0xffff, mul(load_vec(quads + 16 * i), splat_vec(255)), splat_vec(255))); };
  __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32(levels(0), levels(1)), _mm512_packs_epi32(levels(2), levels(3)));
  bytes = _mm512_maskz_permutexvar_epi32(0xffff, _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), bytes);
  bytes = _mm512_shuffle_epi8(bytes, _mm512_maskz_broadcast_i32x4(0xffff, narrowing()));
  _mm512_mask_storeu_epi32(pixels, 0xfff, _mm512_maskz_compress_epi32(0x7777, bytes));
}
#elif defined(HUEGEN_ISA_avx2)
inline void widen_pixels(const uint8_t* pixels, uint32_t* words) {
  const __m256i spread = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(pixels + 12), reinterpret_cast<const __m128i*>(pixels));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(words), _mm256_shuffle_epi8(spread, _mm256_broadcastsi128_si256(widening())));
}
inline void narrow_pixels(const float* quads, uint8_t* pixels) {
  const auto levels = [&](int i) { return _mm256_cvtps_epi32(_mm256_min_ps(mul(load_vec(quads + 8 * i), splat_vec(255)), splat_vec(255))); };
  __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(levels(0), levels(1)), _mm256_packs_epi32(levels(2), levels(3)));
  bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  bytes = _mm256_shuffle_epi8(bytes, _mm256_broadcastsi128_si256(narrowing()));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(pixels), _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0)));
}
#endif
// clang-format on

}  // namespace huegen::cpu::HUEGEN_ISA
