// The histogram of a picture.
#pragma once

#include "cpu/gemm.h"
#include "cpu/threads.h"
#include "histogram.h"

namespace huegen::cpu::HUEGEN_ISA {

// Adds samples [first, end) to sums[planes, padded / 16, padded, 16]. A plane is the product of the
// samples' kernel weights along u and along v.
template <Kernel kKernel>
void bin_samples(const Histogram& op, int first, int end, int padded, float* sums) {
  constexpr int kSamples = kDepthChunk * kBlock;
  const int bins = op.bins, blocks = ceil_div(bins, kBlock);
  float* centres = scratch(size_t(padded) * (2 * kSamples + 1));
  float* __restrict along_u = centres + padded;             // [samples / 16, bins, 16]
  float* __restrict along_v = along_u + padded * kSamples;  // [blocks, samples, 16]
  const float inverse_width = 1 / op.width;
  for (int bin = 0; bin < padded; ++bin) centres[bin] = bin_centre(op, bin);
  for (size_t i = 0; i < size_t(op.planes) * padded * padded; ++i) sums[i] = 0;

  for (int start = first; start < end; start += kSamples) {
    const int depth = ceil_div(lesser(kSamples, end - start), kBlock), count = depth * kBlock;
    Colour samples[kSamples];
    for (int i = 0; i < count; ++i) samples[i] = start + i < end ? sample_at(op, start + i) : Colour{};
    for (int plane = 0; plane < op.planes; ++plane) {
      for (int k = 0; k < depth; ++k) {
        float u[kBlock], weight[kBlock];
        for (int i = 0; i < kBlock; ++i) {
          u[i] = coordinate(op, samples[k * kBlock + i], plane, 0);
          weight[i] = samples[k * kBlock + i].v[3];
        }
        for (int bin = 0; bin < bins; ++bin) {
          const float centre = centres[bin];
          float* out = along_u + (k * bins + bin) * kBlock;
          HUEGEN_VECTORISE
          for (int i = 0; i < kBlock; ++i)
            out[i] = weight[i] * kernel_weight<kKernel>((u[i] - centre) * inverse_width);
        }
      }
      for (int s = 0; s < count; ++s) {
        const float v = coordinate(op, samples[s], plane, 1);
        for (int block = 0; block < blocks; ++block) {
          float* out = along_v + (block * kSamples + s) * kBlock;
          const float* centre = centres + block * kBlock;
          HUEGEN_VECTORISE
          for (int i = 0; i < kBlock; ++i) out[i] = kernel_weight<kKernel>((v - centre[i]) * inverse_width);
        }
      }
      multiply({along_u, size_t(bins) * kBlock, along_v, kSamples * kBlock,
                sums + size_t(plane) * padded * padded, size_t(padded) * kBlock, bins, depth, blocks, true});
    }
  }
}

// Slices are fixed and added in order, so the result does not depend on the number of threads.
inline void run(const Histogram& op, int threads) {
  const int padded = ceil_div(op.bins, kBinTile) * kBinTile, samples = op.rows * op.columns;
  const size_t slice_size = size_t(op.planes) * padded * padded;
  with_kernel(op, [&](auto kernel) {
    parallel_for(op.slices, threads, [&](int slice) {
      bin_samples<decltype(kernel)::value>(op, part_start(samples, op.slices, slice),
                                           part_start(samples, op.slices, slice + 1), padded,
                                           op.workspace + slice * slice_size);
    });
  });
  for (int slice = 1; slice < op.slices; ++slice) {
    for (size_t i = 0; i < slice_size; ++i) op.workspace[i] += op.workspace[slice * slice_size + i];
  }
  double total = kHistogramEpsilon;
  float* out = op.y;
  for (int plane = 0; plane < op.planes; ++plane) {
    for (int u = 0; u < op.bins; ++u) {
      for (int v = 0; v < op.bins; ++v) {
        total += * out++ =
            op.workspace[(size_t(plane) * padded + v / kBlock * kBlock) * padded + u * kBlock + v % kBlock];
      }
    }
  }
  for (float* value = op.y; value < out; ++value) *value /= float(total);
}

}  // namespace huegen::cpu::HUEGEN_ISA
