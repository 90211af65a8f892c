// The Hellinger distance from some pixels' RGB-uv histogram to a target, and its gradient by the pixels.
//
// HistoGAN's kernel is a fifth of a bin wide, so its true gradient mostly pulls colours onto bin centres,
// which shows as bands. Here each pixel is shared linearly among four bins, and the bins are then spread
// by the kernel. For smooth distributions that is the same histogram, at a cost linear in the pixels.
#pragma once

#include <cstring>

#include "cpu/gemm.h"

namespace huegen::cpu::HUEGEN_ISA {

// For normal, positive numbers, to 1e-6. Unlike logf, it vectorises.
HUEGEN_FORCE_INLINE float quick_log(float x) {
  int32_t bits;
  std::memcpy(&bits, &x, 4);
  const int32_t exponent = (bits - 0x3f3504f3) >> 23;  // leaves x between sqrt(1/2) and sqrt(2)
  bits -= exponent * (1 << 23);
  std::memcpy(&x, &bits, 4);
  const float s = (x - 1) / (x + 1), square = s * s;
  return exponent * 0.69314718f + s * (2 + square * (0.66666667f + square * (0.4f + square * 0.2857143f)));
}

class HistogramGradient {
 public:
  static constexpr int kBins = 64, kPlane = kBins * kBins;

  static size_t workspace_floats(int count) { return 3 * kBordered + 4 * kPlane + 9 * size_t(count); }

  HistogramGradient(const LookLoss& op, float* workspace)
      : op_(op),
        count_(2 * op.pairs),
        bordered_(workspace),
        blocked_(bordered_ + 3 * kBordered),
        weights_(blocked_ + 4 * kPlane),
        fractions_(weights_ + count_),
        cells_(reinterpret_cast<int*>(fractions_ + 3 * count_)) {}

  // Both arrays are [3, count]. Returns the distance, rounded off near zero, plus the bins' mean cost.
  // Adds to the gradient.
  float operator()(const float* pixels, float* gradient) {
    // Of all pixels, and not only those within the bounds, or else leaving them would count as progress.
    const float total = 3 * locate(pixels) + 3 * kPlane * kFloor;
    float overlap = 0, cost = 0;
    for (int plane = 0; plane < 3; ++plane) {
      count(plane);
      float* bins = blocked_ + plane * kPlane;
      each_block(plane, [&](float* row, int at) { store(bins + at, load(row)); });
      spread(bins);
      const float *target = op_.target + plane * kPlane, *costs = op_.costs + plane * kPlane;
      HUEGEN_VECTORISE_SUMS(overlap, cost)
      for (int i = 0; i < kPlane; ++i) {
        const float root = sqrtf(bins[i] + kFloor);
        overlap += root * target[i], cost += bins[i] * costs[i];
        bins[i] = target[i] / root;
      }
    }
    const float distance = sqrtf(1 - overlap / sqrtf(total) + kRounding * kRounding);
    const float slope = -0.25f / (distance * sqrtf(total)), share = op_.stray / total;
    std::memset(bordered_, 0, 3 * kBordered * sizeof(float));
    for (int plane = 0; plane < 3; ++plane) {
      float* bins = blocked_ + plane * kPlane;
      const float* costs = op_.costs + plane * kPlane;
      for (int i = 0; i < kPlane; ++i) bins[i] = bins[i] * slope + costs[i] * share;
      spread(bins);
      each_block(plane, [&](float* row, int at) { store(row, load(bins + at)); });
    }
    pull(pixels, gradient);
    return distance + cost * share;
  }

 private:
  // Planes have a border that is never counted, so a colour fades out as it leaves the bounds.
  static constexpr int kSide = kBins + 4, kBordered = kSide * kSide;
  static constexpr float kLift = 1e-3f, kFloor = 1e-6f, kRounding = 0.05f;

  // Planes are over two of the three differences r - g, r - b and g - b. HistoGAN negates some of
  // them, which mirrors an axis; the target comes with that undone.
  static constexpr int first_axis(int plane) { return plane / 2; }
  static constexpr int second_axis(int plane) { return plane ? 2 : 1; }

  // Returns the pixels' total weight.
  float locate(const float* __restrict pixels) {
    const int n = count_;
    const float scale = op_.bins_per_unit, left_out = op_.hold > 0, *__restrict skin = op_.skin;
    float* __restrict weights = weights_, * __restrict fractions = fractions_;
    int* __restrict cells = cells_;
    float total = 0;
    HUEGEN_VECTORISE_SUMS(total)
    for (int i = 0; i < n; ++i) {
      const float r = pixels[i] + kLift, g = pixels[n + i] + kLift, b = pixels[2 * n + i] + kLift;
      total += weights[i] = sqrtf(r * r + g * g + b * b) * (1 - left_out * skin[i]);
      const float rg = scale * quick_log(r / g), gb = scale * quick_log(g / b);
      const auto place = [&](int axis, float difference) {
        const float position = lesser(greater(difference + (kSide - 1) / 2.f, 0.f), kSide - 1.5f);
        cells[axis * n + i] = int(position), fractions[axis * n + i] = position - int(position);
      };
      place(0, rg), place(1, rg + gb), place(2, gb);
    }
    return total;
  }

  // Calls visit(pixel, its first bin, u's fraction, v's fraction).
  template <class Visit>
  HUEGEN_FORCE_INLINE void each_pixel(int plane, Visit visit) {
    const int u = first_axis(plane) * count_, v = second_axis(plane) * count_;
    float* bins = bordered_ + plane * kBordered;
    for (int i = 0; i < count_; ++i)
      visit(i, bins + cells_[u + i] * kSide + cells_[v + i], fractions_[u + i], fractions_[v + i]);
  }

  // Calls visit(16 bins of the bordered plane, their index in the blocked one).
  template <class Visit>
  HUEGEN_FORCE_INLINE void each_block(int plane, Visit visit) {
    for (int u = 0; u < kBins; ++u) {
      for (int v = 0; v < kBins; v += kBlock)
        visit(bordered_ + plane * kBordered + (u + 2) * kSide + v + 2, v * kBins + u * kBlock);
    }
  }

  void count(int plane) {
    std::memset(bordered_ + plane * kBordered, 0, kBordered * sizeof(float));
    each_pixel(plane, [&](int i, float* bin, float u, float v) {
      const float below = weights_[i] * u, above = weights_[i] - below;
      bin[0] += above - above * v, bin[1] += above * v;
      bin[kSide] += below - below * v, bin[kSide + 1] += below * v;
    });
  }

  void spread(float* bins) {
    constexpr int kBlocks = kBins / kBlock, kStride = kBins * kBlock;
    float* half_way = blocked_ + 3 * kPlane;
    multiply({op_.spread, kStride, bins, kStride, half_way, kStride, kBins, kBlocks, kBlocks});
    multiply({half_way, kStride, op_.spread, kStride, bins, kStride, kBins, kBlocks, kBlocks});
  }

  // From the gradient by the bins to that by the pixels. A pixel's weight is taken as fixed, since
  // otherwise hiding a wrong colour in the dark would count as progress.
  void pull(const float* __restrict pixels, float* __restrict gradient) {
    const int n = count_;
    float* __restrict slopes = reinterpret_cast<float*>(cells_ + 3 * n);  // by r - g, then by g - b
    std::memset(slopes, 0, 2 * n * sizeof(float));
    for (int plane = 0; plane < 3; ++plane) {
      each_pixel(plane, [&](int i, const float* bin, float u, float v) {
        const float twist = bin[kSide + 1] - bin[kSide] - bin[1] + bin[0];
        const float by_u = bin[kSide] - bin[0] + v * twist, by_v = bin[1] - bin[0] + u * twist;
        slopes[i] += plane == 0 ? by_u + by_v : by_u;
        slopes[n + i] += plane == 2 ? by_u + by_v : by_v;
      });
    }
    const float scale = op_.bins_per_unit, *__restrict weights = weights_;
    HUEGEN_VECTORISE
    for (int i = 0; i < n; ++i) {
      const float by_rg = scale * weights[i] * slopes[i], by_gb = scale * weights[i] * slopes[n + i];
      gradient[i] += by_rg / (pixels[i] + kLift);
      gradient[n + i] += (by_gb - by_rg) / (pixels[n + i] + kLift);
      gradient[2 * n + i] -= by_gb / (pixels[2 * n + i] + kLift);
    }
  }

  const LookLoss& op_;
  const int count_;
  float *const bordered_, *const blocked_, *const weights_, *const fractions_;
  int* const cells_;
};

}  // namespace huegen::cpu::HUEGEN_ISA
