// Convolution as one product with gathered patches: any size and stride.
// Weights: [out_blocks, in_blocks, size * size, 16 in, 16 out].
#pragma once

#include "cpu/conv_parts.h"

namespace huegen::cpu::HUEGEN_ISA {

inline void conv_direct(const Conv& op, int threads) {
  const int taps = op.size * op.size, pad = op.size / 2;
  // Weights that outgrow the cache are streamed once per tile, so their tiles are longer.
  const int tile = op.in_blocks * op.out_blocks * taps > 512 ? 132 : 96;
  // Patches are gathered a few input blocks at a time, and so stay in the second-level cache.
  const int slab = lesser(op.in_blocks, taps == 1 ? 32 : 8);
  for_each_output_tile(
      op, op.out_height, op.out_width, tile, threads, [&](Positions positions, int first, int end) {
        const size_t stride = size_t(positions.count) * kBlock,
                     w_stride = size_t(op.in_blocks) * taps * kSquare;
        float* patches = scratch((slab * taps + end - first) * stride);
        float* sums = patches + slab * taps * stride;
        for (int start = 0; start < op.in_blocks; start += slab) {
          const int blocks = lesser(slab, op.in_blocks - start);
          for (int block = 0; block < blocks; ++block) {
            positions.for_each_run([&](int index, int image, int y, int x, int length) {
              const ConvInput input(op, image, start + block);
              const int step = op.stride;
              float* out = patches + block * taps * stride + index * kBlock;
              for (int dy = -pad; dy <= pad; ++dy) {
                for (int dx = -pad; dx <= pad; ++dx, out += stride) {
                  for (int i = 0; i < length; ++i)
                    store(out + i * kBlock, input.padded(y * step + dy, (x + i) * step + dx));
                }
              }
            });
          }
          const float* weights =
              static_cast<const float*>(op.weight) + first * w_stride + size_t(start) * taps * kSquare;
          multiply({patches, stride, weights, w_stride, sums, stride, positions.count, blocks * taps,
                    end - first, start > 0});
        }
        for (int block = first; block < end; ++block, sums += stride) {
          positions.for_each_run([&](int index, int image, int y, int x, int length) {
            const ConvOutput output(op, image, block);
            for (int i = 0; i < length; ++i) output.write(y, x + i, load(sums + (index + i) * kBlock));
          });
        }
      });
}

}  // namespace huegen::cpu::HUEGEN_ISA
