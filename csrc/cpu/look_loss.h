// Smooth LUTs, and the loss that they are fitted by.
#pragma once

#include "cpu/histogram_gradient.h"
#include "cpu/looks.h"

namespace huegen::cpu::HUEGEN_ISA {

// Writes a node's colour, and the slope of each channel by its own movement.
inline void place_node(const SmoothLut& op, int node, float* slopes) {
  const float *basis = op.basis + size_t(node) * op.terms, *coefficients = op.coefficients;
  const int terms = op.terms;
  float red = 0, green = 0, blue = 0;
  HUEGEN_VECTORISE_SUMS(red, green, blue)
  for (int i = 0; i < terms; ++i) {
    red += basis[i] * coefficients[i], green += basis[i] * coefficients[terms + i];
    blue += basis[i] * coefficients[2 * terms + i];
  }
  const float moves[3] = {red, green, blue};
  for (int c = 0, rest = node; c < 3; ++c, rest /= op.size) {
    const float start = float(rest % op.size) / (op.size - 1);
    const float above = (start - op.low) * expf(clamp(moves[c], -30.f, 30.f)), below = op.high - start;
    const float value = op.low + (op.high - op.low) * above / (above + below);
    op.y[4 * node + c] = clamp(value, 0.f, 1.f);
    slopes[c] =
        value < -1e-6f || value > 1 + 1e-6f ? 0 : (value - op.low) * (op.high - value) / (op.high - op.low);
  }
  op.y[4 * node + 3] = slopes[3] = 0;
}

inline void run(const SmoothLut& op, int threads) {
  const int layer = op.size * op.size;
  parallel_for(op.size, threads, [&](int blue) {
    float slopes[4];
    for (int node = blue * layer; node < (blue + 1) * layer; ++node) place_node(op, node, slopes);
  });
}

// How far each pixel has moved, as the luminance factor of SSIM measures it and in luma, and how far
// skin's green has gained on its red. Sets the gradient.
inline float movement_loss(const LookLoss& op, const float* __restrict after, float* __restrict gradient) {
  constexpr float kDark = 1e-3f, kRosy = 0.03f, kSickly = 0.01f;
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

// Calls visit(offset) for each axis along which a node has two neighbours.
template <class Visit>
HUEGEN_FORCE_INLINE void each_inner_axis(int node, int size, Visit visit) {
  for (int axis = 0, step = 1; axis < 3; ++axis, step *= size, node /= size) {
    if (node % size > 0 && node % size < size - 1) visit(step);
  }
}

// The LUT's curvature at a node. It counts however few pixels lie there, since the rare colours at edges
// and in glows are where a bend shows as a rainbow. Adds to the gradient.
inline float bend_loss(const LookLoss& op, int node, float* by_node) {
  float loss = 0;
  each_inner_axis(node, op.lut.size, [&](int step) {
    const float* at = op.lut.y + 4 * node;
    alignas(16) float bend[4];
    store_quad(bend, add_scaled(add_scaled(load_quad(at - 4 * step), load_quad(at), -2),
                                load_quad(at + 4 * step), 1));
    loss += bend[0] * bend[0] + bend[1] * bend[1] + bend[2] * bend[2];
    for (int side = -1; side <= 1; ++side) {
      float* sum = by_node + 4 * (node + side * step);
      store_quad(sum, add_scaled(load_quad(sum), load_quad(bend), (side ? 2 : -4) * op.bend));
    }
  });
  return op.bend * loss;
}

// On one thread: it takes a fraction of a millisecond, and only the nodes that the pixels touch.
inline void run(const LookLoss& op, int) {
  const int n = 2 * op.pairs, nodes = op.lut.size * op.lut.size * op.lut.size, terms = op.lut.terms;
  const int run_count = n / Run::kLength;
  const size_t histogram_floats = HistogramGradient::workspace_floats(n);
  Run* runs = reinterpret_cast<Run*>(scratch(14 * size_t(n) + histogram_floats + 9 * size_t(nodes)));
  float *after = reinterpret_cast<float*>(runs + run_count), *gradient = after + 3 * n;
  float *slopes = gradient + 3 * n + histogram_floats, *by_node = slopes + 4 * nodes;
  bool *touched = reinterpret_cast<bool*>(by_node + 4 * nodes), *needed = touched + nodes;
  alignas(64) float colours[4 * Run::kLength] = {};

  std::memset(touched, 0, 2 * nodes);
  for (int r = 0; r < run_count; ++r) {
    const float* pixels = op.pixels + r * Run::kLength;
    runs[r].locate(pixels, pixels + n, pixels + 2 * n, op.lut.size);
    for (const auto& corner : runs[r].offsets) {
      for (unsigned offset : corner) touched[offset / 4] = true;
    }
  }
  for (int node = 0; node < nodes; ++node) {
    if (!touched[node]) continue;
    needed[node] = true;
    each_inner_axis(node, op.lut.size, [&](int step) { needed[node - step] = needed[node + step] = true; });
  }
  for (int node = 0; node < nodes; ++node) {
    if (needed[node]) place_node(op.lut, node, slopes + 4 * node), std::memset(by_node + 4 * node, 0, 16);
  }
  for (int r = 0; r < run_count; ++r) {
    runs[r].read(op.lut.y, colours);
    for (int i = 0; i < Run::kLength; ++i) {
      HUEGEN_UNROLL
      for (int c = 0; c < 3; ++c) after[c * n + r * Run::kLength + i] = colours[4 * i + c];
    }
  }

  float loss = movement_loss(op, after, gradient);
  loss += detail_loss(op, after, gradient);
  for (int node = 0; node < nodes; ++node) {
    if (touched[node]) loss += bend_loss(op, node, by_node);
  }
  op.y[3 * terms] = loss + HistogramGradient(op, gradient + 3 * n)(after, gradient);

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
  std::memset(op.y, 0, 3 * terms * sizeof(float));
  for (int node = nodes - 1; node >= 0; --node) {  // backwards, to meet the rows that are still in the cache
    if (!needed[node]) continue;
    float by_move[3], *const y = op.y;
    for (int c = 0; c < 3; ++c) by_move[c] = by_node[4 * node + c] * slopes[4 * node + c];
    for (int i = 0; i < terms; i += kBlock) {
      const Block basis = load(op.lut.basis + size_t(node) * terms + i);
      HUEGEN_UNROLL
      for (int c = 0; c < 3; ++c)
        store(y + c * terms + i, multiply_add(by_move[c], basis, load(y + c * terms + i)));
    }
  }
}

}  // namespace huegen::cpu::HUEGEN_ISA
