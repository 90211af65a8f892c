// What a look does to one pixel, shared by the CPU and CUDA kernels.
#pragma once

#include "colour.h"

namespace huegen {

HUEGEN_INLINE float luma_of(float r, float g, float b) { return 0.299f * r + 0.587f * g + 0.114f * b; }

// The four nodes of a LUT around a colour, and their shares of it.
struct Tetrahedron {
  int nodes[4];
  float shares[4];
};

// It runs from the cell's first corner to its last, along the axes in order of fraction.
HUEGEN_INLINE Tetrahedron tetrahedron_at(float r, float g, float b, int size) {
  const int last = size - 1, step_r = 1, step_g = size, step_b = size * size,
            across = step_r + step_g + step_b;
  r *= last, g *= last, b *= last;
  const int ir = lesser(int(r), last - 1), ig = lesser(int(g), last - 1), ib = lesser(int(b), last - 1);
  r -= ir, g -= ig, b -= ib;
  const float high = greater(r, greater(g, b)), low = lesser(r, lesser(g, b)),
              middle = r + g + b - high - low;
  const int largest = r == high ? step_r : g == high ? step_g : step_b;
  const int smallest = b == low ? step_b : g == low ? step_g : step_r;
  const int first = ir + ig * step_g + ib * step_b;
  return {{first, first + largest, first + across - smallest, first + across},
          {1 - high, high - middle, middle - low, low}};
}

HUEGEN_INLINE float shaped(const ApplyLut& op, int channel, float value) {
  return op.curves ? op.curves[channel * kCurvePoints + int(value * (kCurvePoints - 1) + 0.5f)] : value;
}

HUEGEN_INLINE Colour look_up(const ApplyLut& op, const Colour& colour, int, int) {
  const Tetrahedron at = tetrahedron_at(shaped(op, 0, colour.v[0]), shaped(op, 1, colour.v[1]),
                                        shaped(op, 2, colour.v[2]), op.size);
  Colour sum = {};
  for (int i = 0; i < 4; ++i)
    sum = sum + reinterpret_cast<const Colour*>(op.table)[at.nodes[i]] * at.shares[i];
  return sum;
}

HUEGEN_INLINE Colour look_up(const ApplyGrid& op, const Colour& colour, int y, int x) {
  const float luma = luma_of(colour.v[0], colour.v[1], colour.v[2]);
  const Span row = span_under(y, op.picture.height, op.rows),
             column = span_under(x, op.picture.width, op.columns);
  const Span level = span_at(luma * op.levels - 0.5f, op.levels);
  Colour map[4] = {};
  for (int corner = 0; corner < 8; ++corner) {
    const int i = corner & 4 ? row.second : row.first, j = corner & 2 ? column.second : column.first;
    const int k = corner & 1 ? level.second : level.first;
    const float weight = (corner & 4 ? row.share : 1 - row.share) *
                         (corner & 2 ? column.share : 1 - column.share) *
                         (corner & 1 ? level.share : 1 - level.share);
    const Colour* cell =
        reinterpret_cast<const Colour*>(op.cells) + ((i * op.columns + j) * op.levels + k) * 4;
    for (int part = 0; part < 4; ++part) map[part] = map[part] + cell[part] * weight;
  }
  return map[0] * colour.v[0] + map[1] * colour.v[1] + map[2] * colour.v[2] + map[3];
}

template <class T, class Look>
HUEGEN_INLINE void recolour_pixel(const Look& op, int y, int x) {
  const size_t index = size_t(y) * op.picture.width + x, first = index * op.picture.channels;
  const Colour result = look_up(op, read_pixel<T>(op.picture, index), y, x);
  T* out = static_cast<T*>(op.y) + first;
  for (int c = 0; c < 3; ++c) out[c] = from_unit<T>(result.v[c]);
  if (op.picture.channels == 4) out[3] = static_cast<const T*>(op.picture.data)[first + 3];
}

}  // namespace huegen
