// Per-pixel colour arithmetic, shared by the CPU and CUDA kernels.
#pragma once

#include <math.h>

#include <type_traits>

#include "operators.h"

namespace huegen {

struct alignas(16) Colour {
  float v[4];
};

HUEGEN_INLINE Colour operator*(const Colour& a, float b) {
  return {{a.v[0] * b, a.v[1] * b, a.v[2] * b, a.v[3] * b}};
}

HUEGEN_INLINE Colour operator+(const Colour& a, const Colour& b) {
  return {{a.v[0] + b.v[0], a.v[1] + b.v[1], a.v[2] + b.v[2], a.v[3] + b.v[3]}};
}

template <class T>
constexpr float kFullScale = std::is_same_v<T, uint8_t>    ? 255.f
                             : std::is_same_v<T, uint16_t> ? 65535.f
                                                           : 1.f;

template <class T>
HUEGEN_INLINE float to_unit(T sample) {
  if constexpr (std::is_same_v<T, float>)
    return clamp(sample, 0.f, 1.f);
  else
    return sample * (1 / kFullScale<T>);
}

template <class T>
HUEGEN_INLINE T from_unit(float value) {
  return T(clamp(value, 0.f, 1.f) * kFullScale<T> + (std::is_same_v<T, float> ? 0.f : 0.5f));
}

template <class T>
HUEGEN_INLINE Colour read_pixel(const Pixels& picture, size_t index) {
  const T* p = static_cast<const T*>(picture.data) + index * picture.channels;
  return {{to_unit(p[0]), to_unit(p[1]), to_unit(p[2]), picture.channels == 4 ? to_unit(p[3]) : 1.f}};
}

// Calls function(T{}) with the type of the picture's samples.
template <class Function>
static void with_sample_type(const Pixels& picture, Function function) {
  switch (picture.depth) {
    case Depth::k8:
      return function(uint8_t{});
    case Depth::k16:
      return function(uint16_t{});
    case Depth::kFloat:
      return function(float{});
  }
}

// The two cells around a position on an axis of `extent` cells, and the second one's share.
struct Span {
  int first, second;
  float share;
};

HUEGEN_INLINE Span span_at(float position, int extent) {
  position = clamp(position, 0.f, float(extent - 1));
  const int first = lesser(int(position), extent - 1);
  return {first, lesser(first + 1, extent - 1), position - first};
}

// The span under item `index` of `count`, when both cover the same length with half-pixel centres.
HUEGEN_INLINE Span span_under(int index, int count, int extent) {
  return span_at((index + 0.5f) * (float(extent) / count) - 0.5f, extent);
}

}  // namespace huegen
