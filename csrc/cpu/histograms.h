// The histogram of a picture, and the differentiable one. Slices are fixed and added in order, so neither
// depends on the number of threads.
#pragma once

#include <cstring>

#include "cpu/binning.h"

namespace huegen::cpu::HUEGEN_ISA {

inline void add_slices(float* sums, int slices, size_t size) {
  for (int slice = 1; slice < slices; ++slice) {
    for (size_t i = 0; i < size; i += kBlock) store(sums + i, load(sums + i) + load(sums + slice * size + i));
  }
}

// Calls visit(first, count) for the chunks of one slice of the samples.
template <int kChunk, class Visit>
void for_each_chunk(int samples, int slices, int slice, Visit visit) {
  const int chunks = ceil_div(samples, kChunk);
  for (int i = part_start(chunks, slices, slice); i < part_start(chunks, slices, slice + 1); ++i)
    visit(i * kChunk, lesser(kChunk, samples - i * kChunk));
}

// With `shared`, the three planes are over r - g, r - b and g - b, whatever their signs should be.
template <Kernel kKernel>
void bin_picture(const Histogram& op, int slice, bool shared, float* sums, size_t plane_size) {
  Binner<kKernel> binner(op, shared ? 3 : 1);
  std::memset(sums, 0, op.planes * plane_size * sizeof(float));
  for_each_chunk<Binner<kKernel>::kSamples>(
      op.rows * op.columns, op.slices, slice, [&](int first, int count) {
        Colour samples[Binner<kKernel>::kSamples];
        for (int i = 0; i < binner.kSamples; ++i)
          samples[i] = i < count ? sample_at(op, first + i) : Colour{};
        for (int plane = 0; plane < (shared ? 1 : op.planes); ++plane) {
          for (int i = 0; i < binner.kSamples; ++i) {
            for (int axis = 0; axis < 2; ++axis)
              binner.coordinates[axis][i] = coordinate(op, samples[i], plane, axis);
            binner.coordinates[2][i] = coordinate(op, samples[i], 1, 1), binner.weights[i] = samples[i].v[3];
          }
          binner.add_to(sums + plane * plane_size);
        }
      });
}

inline void run(const Histogram& op, int threads) {
  const int padded = ceil_div(op.bins, kBlock) * kBlock;
  const size_t plane_size = size_t(padded) * padded, slice_size = op.planes * plane_size;
  const bool shared = op.planes == 3 && op.low == -op.high;  // then negating a coordinate mirrors its bins
  with_kernel(op, [&](auto kernel) {
    parallel_for(op.slices, threads, [&](int slice) {
      bin_picture<decltype(kernel)::value>(op, slice, shared, op.workspace + slice * slice_size, plane_size);
    });
  });
  add_slices(op.workspace, op.slices, slice_size);
  double total = kHistogramEpsilon;
  float* out = op.y;
  for (int plane = 0; plane < op.planes; ++plane) {
    const auto place = [&](int bin, bool mirrored) { return shared && mirrored ? op.bins - 1 - bin : bin; };
    for (int u = 0; u < op.bins; ++u) {
      for (int v = 0; v < op.bins; ++v, total += *out++)
        *out = op.workspace[plane * plane_size +
                            blocked_index(place(u, plane > 0), place(v, plane > 1), padded)];
    }
  }
  for (float* value = op.y; value < out; ++value) *value /= float(total);
}

template <Kernel kKernel>
void bin_slice(const Binning& op, int image, int slice, float* workspace, size_t size) {
  Binner<kKernel> binner(op, op.planes);
  const int axes = op.planes == 1 ? 2 : 3;
  const auto row_of = [&](int row) { return row < axes ? binner.coordinates[row] : binner.weights; };
  for_each_chunk<Binner<kKernel>::kSamples>(op.count, op.slices, slice, [&](int first, int count) {
    const auto offset_of = [&](int row) { return (size_t(image) * (axes + 1) + row) * op.count + first; };
    for (int row = 0; row <= axes; ++row) {
      if (count < binner.kSamples) std::memset(row_of(row), 0, sizeof binner.weights);
      std::memcpy(row_of(row), op.samples + offset_of(row), count * sizeof(float));
    }
    if (!op.gradient) return binner.add_to(workspace + slice * size);
    binner.differentiate(workspace, workspace + size);
    for (int row = 0; row <= axes; ++row)
      std::memcpy(op.y + offset_of(row), row_of(row), count * sizeof(float));
  });
}

inline void run(const Binning& op, int threads) {
  const int padded = ceil_div(op.bins, kBlock) * kBlock;
  const size_t size = size_t(op.planes) * padded * padded, image_size = greater(op.slices, 2) * size;
  // Calls visit(plain index, blocked plane, u, v) for an image's bins.
  const auto for_each_bin = [&](int image, auto visit) {
    size_t index = size_t(image) * op.planes * op.bins * op.bins;
    for (int plane = 0; plane < op.planes; ++plane) {
      for (int u = 0; u < op.bins; ++u) {
        for (int v = 0; v < op.bins; ++v)
          visit(index++, op.workspace + image * image_size + plane * padded * padded, u, v);
      }
    }
  };
  parallel_for(op.batch, threads, [&](int image) {
    std::memset(op.workspace + image * image_size, 0, image_size * sizeof(float));
    if (!op.gradient) return;
    for_each_bin(image, [&](size_t index, float* plane, int u, int v) {
      plane[blocked_index(u, v, padded)] = plane[size + blocked_index(v, u, padded)] = op.gradient[index];
    });
  });
  with_kernel(op, [&](auto kernel) {
    parallel_for(op.batch * op.slices, threads, [&](int index) {
      const int image = index / op.slices;
      bin_slice<decltype(kernel)::value>(op, image, index % op.slices, op.workspace + image * image_size,
                                         size);
    });
  });
  parallel_for(op.gradient ? 0 : op.batch, threads, [&](int image) {
    add_slices(op.workspace + image * image_size, op.slices, size);
    for_each_bin(image, [&](size_t index, float* plane, int u, int v) {
      op.y[index] = plane[blocked_index(u, v, padded)];
    });
  });
}

}  // namespace huegen::cpu::HUEGEN_ISA
