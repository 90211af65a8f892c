// Samples into bins, and gradients back. A plane is the product of the samples' kernel weights along its
// two axes, so the three planes of RGB-uv share three matrices of weights.
#pragma once

#include "cpu/gemm.h"
#include "cpu/threads.h"
#include "histogram.h"

namespace huegen::cpu::HUEGEN_ISA {

// The plane of the result that is over axes u < v.
constexpr int plane_over(int u, int v) { return u + v - 1; }

// A square matrix in blocks of 16 columns, as the matrix product takes and gives it.
inline size_t blocked_index(int row, int column, int padded) {
  return size_t(column / kBlock * padded + row) * kBlock + column % kBlock;
}

// Takes the samples of one thread, a chunk at a time.
template <Kernel kKernel>
class Binner {
 public:
  static constexpr int kSamples = 4 * kBlock, kGroups = kSamples / kBlock;
  alignas(64) float coordinates[3][kSamples], weights[kSamples];  // the caller fills these

  template <class Op>
  Binner(const Op& op, int planes)
      : axes_(planes == 1 ? 2 : 3),
        bins_(op.bins),
        blocks_(ceil_div(op.bins, kBlock)),
        padded_(blocks_ * kBlock),
        inverse_width_(1 / op.width),
        centres_(scratch(size_t(padded_) * (4 * kSamples + 1))) {
    for (int bin = 0; bin < padded_; ++bin) centres_[bin] = bin_centre(op, bin);
  }

  // Adds the chunk to blocked planes.
  void add_to(float* planes) {
    for (int u = 0; u + 1 < axes_; ++u) spread(u, weights);
    for (int v = 1; v < axes_; ++v) {
      float* __restrict across = matrix(3);  // [blocks, samples, 16 bins]
      for (int block = 0; block < blocks_; ++block) {
        const float* __restrict centres = centres_ + block * kBlock, scale = inverse_width_;
        for (int s = 0; s < kSamples; ++s, across += kBlock) {
          HUEGEN_VECTORISE
          for (int i = 0; i < kBlock; ++i)
            across[i] = kernel_weight<kKernel>((coordinates[v][s] - centres[i]) * scale);
        }
      }
      for (int u = 0; u < v; ++u) {
        multiply({matrix(u), stride(), matrix(3), kSamples * kBlock,
                  planes + plane_over(u, v) * padded_ * padded_, stride(), bins_, kGroups, blocks_, true});
      }
    }
  }

  // Replaces the chunk by its gradient, given that by the blocked planes and by their transposes.
  void differentiate(const float* by_planes, const float* transposed) {
    alignas(64) float by_weight[kSamples];
    for (int axis = 0; axis < axes_; ++axis) spread(axis, nullptr);
    for (float& value : by_weight) value = 0;
    for (int axis = 0; axis < axes_; ++axis) {
      for (int other = 0, terms = 0; other < axes_; ++other) {
        if (other == axis) continue;
        const float* plane =
            (axis < other ? by_planes : transposed) + plane_over(axis, other) * padded_ * padded_;
        multiply({plane, stride(), matrix(other), stride(), matrix(3), stride(), bins_, blocks_, kGroups,
                  terms++ > 0});
      }
      for (int group = 0; group < kGroups; ++group) gather(axis, group, by_weight + group * kBlock);
    }
    for (int s = 0; s < kSamples; ++s) weights[s] = by_weight[s] / 2;  // each plane came once for each axis
  }

 private:
  size_t stride() const { return size_t(padded_) * kBlock; }
  float* matrix(int index) const { return centres_ + size_t(padded_) * (index * kSamples + 1); }

  // Fills matrix(axis), [groups, bins, 16 samples], with kernel weights times any factors.
  void spread(int axis, const float* __restrict factors) {
    float* __restrict out = matrix(axis);
    for (int first = 0; first < kSamples; first += kBlock) {
      const float* __restrict at = coordinates[axis] + first, scale = inverse_width_;
      for (int bin = 0; bin < padded_; ++bin, out += kBlock) {
        const float centre = centres_[bin];
        HUEGEN_VECTORISE
        for (int i = 0; i < kBlock; ++i) out[i] = kernel_weight<kKernel>((at[i] - centre) * scale);
        if (factors) store(out, load(out) * load(factors + first));
      }
    }
  }

  // From the gradient by one axis's kernel weights, in matrix(3), to that by 16 samples.
  void gather(int axis, int group, float* by_weight) {
    const float* __restrict own = matrix(axis) + group * stride(), * __restrict by_own =
                                                                       matrix(3) + group * stride();
    float* at = coordinates[axis] + group * kBlock;
    alignas(64) float slopes[kBlock];
    Block by_coordinate = splat(0), sum = load(by_weight);
    for (int bin = 0; bin < bins_; ++bin, own += kBlock, by_own += kBlock) {
      const float centre = centres_[bin], scale = inverse_width_;
      HUEGEN_VECTORISE
      for (int i = 0; i < kBlock; ++i) slopes[i] = kernel_slope<kKernel>((at[i] - centre) * scale, own[i]);
      by_coordinate = multiply_add(load(slopes), load(by_own), by_coordinate);
      sum = multiply_add(load(own), load(by_own), sum);
    }
    store(by_weight, sum);
    store(at, inverse_width_ * by_coordinate * load(weights + group * kBlock));
  }

  const int axes_, bins_, blocks_, padded_;
  const float inverse_width_;
  float* const centres_;
};

}  // namespace huegen::cpu::HUEGEN_ISA
