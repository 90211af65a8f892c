// The loss that a smooth LUT is fitted by.
#pragma once

#include "cpu/histogram_gradient.h"
#include "cpu/looks.h"
#include "cpu/smooth_lut.h"

namespace huegen::cpu::HUEGEN_ISA {

// How far each pixel has moved, as the luminance factor of SSIM measures it and in luma, and how far
// skin's green has gained on its red. Sets the gradient.
inline float movement_loss(const LookLoss& op, const float* __restrict after, float* __restrict gradient) {
  constexpr float kDark = 3e-4f, kRosy = 0.03f, kSickly = 0.01f;
  const int n = 2 * op.pairs;
  const float *before = op.pixels, *skin = op.skin;
  const float shift = op.shift / (3 * n), luma = op.luma / n, hold = op.hold / (3 * n),
              pallor = op.pallor / n;
  float loss = 0;
  HUEGEN_VECTORISE_SUMS(loss)
  for (int i = 0; i < n; ++i) {
    const float lighter =
        luma_of(after[i] - before[i], after[n + i] - before[n + i], after[2 * n + i] - before[2 * n + i]);
    const float brightness = 1 / (before[i] + before[n + i] + kDark);
    const float green = greater((after[n + i] - after[i]) * brightness + kRosy, 0.f);
    const float limit = 1 / (green * green + kSickly);  // so that a target with no other colour still wins
    const float sickly = pallor * skin[i] * green * limit * limit * kSickly;
    loss += luma * lighter * lighter + pallor * skin[i] * green * green * limit;
    HUEGEN_UNROLL
    for (int c = 0; c < 3; ++c) {
      const float a = after[c * n + i], b = before[c * n + i], scale = 1 / (a * a + b * b + kDark);
      const float change = (a - b) * scale, weight = shift + hold * skin[i];
      loss += weight * change * (a - b);
      gradient[c * n + i] =
          2 * (weight * change * (1 - change * a) + luma * lighter * luma_of(c == 0, c == 1, c == 2) +
               sickly * brightness * ((c == 1) - (c == 0)));
    }
  }
  return loss;
}

// How far the differences between neighbours have changed, as the other factors of SSIM measure it, and
// how far they have grown beyond the free gain. Adds to the gradient.
inline float detail_loss(const LookLoss& op, const float* __restrict after, float* __restrict gradient) {
  constexpr float kFlat = 1.8e-3f, kNoise = 1e-4f;
  const int pairs = op.pairs, n = 2 * pairs;
  const float* __restrict before = op.pixels;
  const float detail = op.detail / (3 * pairs), grain = op.grain / pairs, free_gain = op.free_gain;
  float loss = 0;
  HUEGEN_VECTORISE_SUMS(loss)
  for (int i = 0; i < pairs; ++i) {
    const auto step = [&](const float* pixels, int c) {
      return pixels[c * n + i] - pixels[c * n + pairs + i];
    };
    const auto length = [&](const float* pixels) {
      const float r = step(pixels, 0), g = step(pixels, 1), b = step(pixels, 2);
      return sqrtf(r * r + g * g + b * b + kNoise);
    };
    const float was = length(before), is = length(after), excess = greater(is / was - free_gain, 0.f);
    const float stretch = grain * excess / (was * is);
    loss += grain * excess * excess;
    HUEGEN_UNROLL
    for (int c = 0; c < 3; ++c) {
      const float a = step(after, c), b = step(before, c), scale = 1 / (a * a + b * b + kFlat);
      const float change = (a - b) * scale, slope = 2 * (detail * change * (1 - change * a) + stretch * a);
      loss += detail * change * (a - b);
      gradient[c * n + i] += slope, gradient[c * n + pairs + i] -= slope;
    }
  }
  return loss;
}

// Calls visit(step) for each axis along which a node has two neighbours.
template <class Visit>
HUEGEN_FORCE_INLINE void each_inner_axis(unsigned node, Visit visit) {
  HUEGEN_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    if (node / kSmoothSteps[axis] % kSmoothSize - 1 < kSmoothSize - 2) visit(kSmoothSteps[axis]);
  }
}

// The LUT's curvature at some nodes. It counts however few pixels lie there, since the rare colours at edges
// and in glows are where a bend shows. Adds to the gradient.
inline float bend_loss(const LookLoss& op, const int* nodes, int count, float* by_node) {
  const float weight = op.bend, *table = op.lut.y;
  float loss = 0;
  for (int j = 0; j < count; ++j) {
    each_inner_axis(nodes[j], [&](int step) {
      const float* at = table + 4 * nodes[j];
      const Quad bend =
          add_scaled(add_scaled(load_quad(at - 4 * step), load_quad(at), -2), load_quad(at + 4 * step), 1);
      alignas(16) float parts[4];
      store_quad(parts, bend);
      loss += parts[0] * parts[0] + parts[1] * parts[1] + parts[2] * parts[2];
      HUEGEN_UNROLL
      for (int side = -1; side <= 1; ++side) {
        float* sum = by_node + 4 * (nodes[j] + side * step);
        store_quad(sum, add_scaled(load_quad(sum), bend, (side ? 2 : -4) * weight));
      }
    });
  }
  return weight * loss;
}

// The nodes that some pixels touch, then the neighbours that their curvature needs.
struct UsedNodes {
  int nodes[kSmoothNodes + 1], touched = 0, count;

  UsedNodes(const Run* runs, int run_count) {
    bool used[kSmoothNodes] = {};
    for (int r = 0; r < run_count; ++r) {
      for (const auto& corner : runs[r].offsets) {
        for (unsigned offset : corner) used[offset / 4] = true;
      }
    }
    int found = 0;
    for (int node = 0; node < kSmoothNodes; ++node) nodes[found] = node, found += used[node];
    touched = found;
    const auto use = [&](int node) { nodes[found] = node, found += !used[node], used[node] = true; };
    for (int j = 0; j < touched; ++j)
      each_inner_axis(nodes[j], [&](int step) { use(nodes[j] - step), use(nodes[j] + step); });
    count = found;
  }
};

// On one thread: it takes a fraction of a millisecond, since it visits only the nodes that matter.
inline void run(const LookLoss& op, int) {
  const int n = 2 * op.pairs, run_count = n / Run::kLength;
  const size_t histogram_floats = HistogramGradient::workspace_floats(n);
  Run* runs = reinterpret_cast<Run*>(scratch(14 * size_t(n) + histogram_floats + 8 * kSmoothNodes));
  float *after = reinterpret_cast<float*>(runs + run_count), *gradient = after + 3 * n;
  float *slopes = gradient + 3 * n + histogram_floats, *by_node = slopes + 4 * kSmoothNodes;
  alignas(64) float colours[4 * Run::kLength] = {};

  for (int r = 0; r < run_count; ++r) {
    const float* pixels = op.pixels + r * Run::kLength;
    runs[r].locate(pixels, pixels + n, pixels + 2 * n, kSmoothSize);
  }
  const UsedNodes used(runs, run_count);
  place_nodes(op.lut, used.nodes, used.count, slopes);
  for (int r = 0; r < run_count; ++r) {
    runs[r].read(op.lut.y, colours);
    for (int i = 0; i < Run::kLength; ++i) {
      HUEGEN_UNROLL
      for (int c = 0; c < 3; ++c) after[c * n + r * Run::kLength + i] = colours[4 * i + c];
    }
  }

  for (int j = 0; j < used.count; ++j) std::memset(by_node + 4 * used.nodes[j], 0, 4 * sizeof(float));
  float loss = movement_loss(op, after, gradient);
  loss += detail_loss(op, after, gradient) + bend_loss(op, used.nodes, used.touched, by_node);
  op.y[3 * op.lut.terms] = loss + HistogramGradient(op, gradient + 3 * n)(after, gradient);

  for (int r = 0; r < run_count; ++r) {
    for (int i = 0; i < Run::kLength; ++i) {
      HUEGEN_UNROLL
      for (int c = 0; c < 3; ++c) colours[4 * i + c] = gradient[c * n + r * Run::kLength + i];
    }
    for (int i = 0; i < Run::kLength; ++i) {
      const Quad colour = load_quad(colours + 4 * i);
      HUEGEN_UNROLL
      for (int k = 0; k < 4; ++k) {
        float* sum = by_node + runs[r].offsets[k][i];
        store_quad(sum, add_scaled(load_quad(sum), colour, runs[r].shares[k][i]));
      }
    }
  }
  for (int j = 0; j < used.count; ++j) {
    for (int c = 0; c < 4; ++c) slopes[4 * j + c] *= by_node[4 * used.nodes[j] + c];
  }
  gather_nodes(op.lut, used.nodes, used.count, slopes, op.y);
}

}  // namespace huegen::cpu::HUEGEN_ISA
