// What the convolution algorithms share: reading the styled input, finishing the output, sharing out work.
#pragma once

#include "cpu/gemm.h"
#include "cpu/threads.h"

namespace huegen::cpu::HUEGEN_ISA {

// One block of input channels of one image, times its style.
class ConvInput {
 public:
  ConvInput(const Conv& op, int image, int block)
      : style_(load_or(op.style, (size_t(image) * op.in_blocks + block) * kBlock, 1)),
        height_(op.height),
        width_(op.width) {
    const bool first = block < op.first_blocks;
    const size_t plane = first ? size_t(image) * op.first_blocks + block
                               : size_t(image) * (op.in_blocks - op.first_blocks) + block - op.first_blocks;
    data_ = static_cast<const float*>(first ? op.x : op.x2) + plane * op.height * op.width * kBlock;
  }

  HUEGEN_FORCE_INLINE Block inside(int y, int x) const {
    return style_ * load(data_ + (size_t(y) * width_ + x) * kBlock);
  }

  HUEGEN_FORCE_INLINE Block padded(int y, int x) const {
    return unsigned(y) < unsigned(height_) && unsigned(x) < unsigned(width_) ? inside(y, x) : splat(0);
  }

 private:
  Block style_;
  const float* data_;
  int height_, width_;
};

// One block of output channels of one image, with all that follows the sum.
class ConvOutput {
 public:
  ConvOutput(const Conv& op, int image, int block)
      : demodulation_(load_or(op.demodulation, (size_t(image) * op.out_blocks + block) * kBlock, 1)),
        bias_(load_or(op.bias, block * kBlock, 0)),
        noise_weight_(load_or(op.noise_weight, block * kBlock, 0)),
        width_(op.out_width),
        noise_size_(op.noise_size),
        slope_(op.slope) {
    const size_t offset = (size_t(image) * op.out_blocks + block) * op.out_height * op.out_width * kBlock;
    y_ = static_cast<float*>(op.y) + offset;
    residual_ = op.residual ? static_cast<const float*>(op.residual) + offset : nullptr;
    noise_ = op.noise ? op.noise + size_t(image) * op.noise_size * op.noise_size : nullptr;
  }

  HUEGEN_FORCE_INLINE void write(int y, int x, Block sum) const {
    const size_t offset = (size_t(y) * width_ + x) * kBlock;
    Block value = multiply_add(sum, demodulation_, bias_);
    if (noise_) value = multiply_add(noise_[size_t(x) * noise_size_ + y], noise_weight_, value);
    value = leaky_relu(value, slope_);
    store(y_ + offset, residual_ ? value + load(residual_ + offset) : value);
  }

 private:
  Block demodulation_, bias_, noise_weight_;
  float* y_;
  const float *residual_, *noise_;
  int width_, noise_size_;
  float slope_;
};

// Positions [first, first + count) of a batch of height x width images, in reading order.
struct Positions {
  int first, count, height, width;

  // Calls visit(index, image, y, x, length) for each piece that lies in one row; index counts from 0.
  template <class Visit>
  HUEGEN_FORCE_INLINE void for_each_run(Visit visit) const {
    int x = first % width, y = first / width % height, image = first / width / height;
    for (int index = 0; index < count; x = 0) {
      const int length = lesser(width - x, count - index);
      visit(index, image, y, x, length);
      index += length;
      if (++y == height) y = 0, ++image;
    }
  }
};

// Calls task(positions, first_block, end_block) so as to cover the output once. Tasks take about
// `tile` positions; when that leaves threads idle, they share out the output channels as well.
template <class Task>
void for_each_output_tile(const Conv& op, int height, int width, int tile, int threads, const Task& task) {
  const int total = op.batch * height * width, tiles = ceil_div(total, tile);
  const int groups = ceil_div(op.out_blocks, kTileBlocks);
  const int shares = tiles >= 8 * threads || tiles % threads == 0 ? 1 : lesser(groups, threads);
  const int bands =
      lesser(tiles, 16 * threads * op.batch);  // so a thread's tiles follow each other in memory
  parallel_for(bands * shares, threads, [&](int index) {
    const int band = index / shares, share = index % shares;
    for (int i = part_start(tiles, bands, band); i < part_start(tiles, bands, band + 1); ++i) {
      task(Positions{i * tile, lesser(tile, total - i * tile), height, width},
           part_start(groups, shares, share) * kTileBlocks,
           lesser(part_start(groups, shares, share + 1) * kTileBlocks, op.out_blocks));
    }
  });
}

}  // namespace huegen::cpu::HUEGEN_ISA
