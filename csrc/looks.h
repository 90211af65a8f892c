// What a look does to one pixel, shared by the CPU and CUDA kernels.
#pragma once

#include "colour.h"

namespace huegen {

HUEGEN_INLINE Colour look_up(const ApplyLut& op, const Colour& colour, int, int) {
  const int last = op.size - 1, step_r = 1, step_g = op.size, step_b = op.size * op.size;
  float r = colour.v[0] * last, g = colour.v[1] * last, b = colour.v[2] * last;
  const int ir = lesser(int(r), last - 1), ig = lesser(int(g), last - 1), ib = lesser(int(b), last - 1);
  r -= ir, g -= ig, b -= ib;
  // The tetrahedron runs from the cell's first corner to its last, along the axes in order of fraction.
  // Products instead of branches: in a photo the order changes from pixel to pixel.
  const float high = greater(r, greater(g, b)), low = lesser(r, lesser(g, b)),
              middle = r + g + b - high - low;
  const int r_over_g = r >= g, g_over_b = g >= b, r_over_b = r >= b;
  const int largest =
      (r_over_g & r_over_b) * step_r + (g_over_b & !r_over_g) * step_g + !(r_over_b | g_over_b) * step_b;
  const int smallest =
      !(r_over_g | r_over_b) * step_r + (r_over_g & !g_over_b) * step_g + (r_over_b & g_over_b) * step_b;
  const int across = step_r + step_g + step_b;
  const Colour* corner = reinterpret_cast<const Colour*>(op.table) + ir + ig * step_g + ib * step_b;
  return corner[0] * (1 - high) + corner[largest] * (high - middle) +
         corner[across - smallest] * (middle - low) + corner[across] * low;
}

HUEGEN_INLINE Colour look_up(const ApplyGrid& op, const Colour& colour, int y, int x) {
  const float luma = 0.299f * colour.v[0] + 0.587f * colour.v[1] + 0.114f * colour.v[2];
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
