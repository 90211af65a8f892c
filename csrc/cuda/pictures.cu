// The operators on whole pictures: histograms and looks.
#include "cuda/elements.cuh"
#include "cuda/launch.h"
#include "histogram.h"
#include "look_up.h"

namespace huegen::cuda {
namespace {

constexpr int kThreads = 256, kTileBins = kBinTile * kBinTile;

__device__ float block_sum(float value) {
  __shared__ float warps[kThreads / 32];
  value = warp_sum(value);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  float total = 0;
  for (float part : warps) total += part;
  return total;
}

// A thread block sums one slice of the samples into 64 x 64 bins of one plane, as the product of their
// kernel weights along u and along v: no atomics, and no truncated tails. It writes the tile to
// workspace[slice, tile], and its total after the last slice. Grid: (slices, tiles).
template <Kernel kKernel>
__global__ void __launch_bounds__(kThreads) bin_samples(const Histogram op) {
  constexpr int kStep = 64;
  __shared__ float4 samples[kThreads];  // u, v, weight
  __shared__ Quad along_u[kStep][kBinTile / 4], along_v[kStep][kBinTile / 4];
  const int side = ceil_div(op.bins, kBinTile), plane = blockIdx.y / (side * side);
  const int first_u = blockIdx.y / side % side * kBinTile, first_v = blockIdx.y % side * kBinTile;
  const int row = threadIdx.x / 16, column = threadIdx.x % 16;
  const int total = op.rows * op.columns, end = part_start(total, op.slices, blockIdx.x + 1);
  const float inverse_width = 1 / op.width;
  Quad centre_u, centre_v;
  for (int c = 0; c < 4; ++c) {
    centre_u.v[c] = bin_centre(op, first_u + column * 4 + c);
    centre_v.v[c] = bin_centre(op, first_v + column * 4 + c);
  }
  await_earlier_kernels();

  Quad sums[4] = {};
  for (int start = part_start(total, op.slices, blockIdx.x); start < end; start += kThreads) {
    const Colour mine = start + int(threadIdx.x) < end ? sample_at(op, start + threadIdx.x) : Colour{};
    samples[threadIdx.x] = {coordinate(op, mine, plane, 0), coordinate(op, mine, plane, 1), mine.v[3], 0};
    for (int step = 0; step < lesser(kThreads, end - start); step += kStep) {
      __syncthreads();  // the samples are in place, and the last step's weights are used up
      for (int s = row; s < kStep; s += kThreads / 16) {
        const float4 sample = samples[step + s];
        Quad u, v;
        for (int c = 0; c < 4; ++c) {
          u.v[c] = sample.z * kernel_weight<kKernel>((sample.x - centre_u.v[c]) * inverse_width);
          v.v[c] = kernel_weight<kKernel>((sample.y - centre_v.v[c]) * inverse_width);
        }
        along_u[s][column] = u, along_v[s][column] = v;
      }
      __syncthreads();  // the weights are in place
#pragma unroll 16
      for (int s = 0; s < kStep; ++s) {
        const Quad u = along_u[s][row], v = along_v[s][column];
        for (int i = 0; i < 4; ++i) {
          for (int j = 0; j < 4; ++j) sums[i].v[j] += u.v[i] * v.v[j];
        }
      }
    }
  }

  const int tile = blockIdx.x * gridDim.y + blockIdx.y;
  float kept = 0;
  for (int i = 0; i < 4; ++i) {
    store_quad(op.workspace, size_t(tile) * (kTileBins / 4) + (row * 4 + i) * 16 + column, sums[i]);
    for (int j = 0; j < 4; ++j)
      kept += first_u + row * 4 + i < op.bins && first_v + column * 4 + j < op.bins ? sums[i].v[j] : 0;
  }
  kept = block_sum(kept);
  if (threadIdx.x == 0) op.workspace[size_t(op.slices) * gridDim.y * kTileBins + tile] = kept;
}

// Adds the slices and divides by the grand total. A thread block takes one row of a tile, with its
// slices shared among four groups of threads. Grid: (64, tiles).
__global__ void __launch_bounds__(kThreads) finish_histogram(const Histogram op) {
  constexpr int kGroups = kThreads / kBinTile;
  __shared__ float groups[kGroups][kBinTile];
  const int tiles = gridDim.y, side = ceil_div(op.bins, kBinTile), column = threadIdx.x % kBinTile,
            group = threadIdx.x / kBinTile;
  await_earlier_kernels();
  float total = 0, sum = 0;
  for (int i = threadIdx.x; i < op.slices * tiles; i += kThreads)
    total += op.workspace[size_t(op.slices) * tiles * kTileBins + i];
#pragma unroll 8
  for (int slice = group; slice < op.slices; slice += kGroups) {
    sum += op.workspace[(size_t(slice) * tiles + blockIdx.y) * kTileBins + blockIdx.x * kBinTile + column];
  }
  groups[group][column] = sum;
  total = block_sum(total);
  const int plane = blockIdx.y / (side * side), u = blockIdx.y / side % side * kBinTile + blockIdx.x;
  const int v = blockIdx.y % side * kBinTile + column;
  if (group > 0 || u >= op.bins || v >= op.bins) return;
  for (int other = 1; other < kGroups; ++other) sum += groups[other][column];
  op.y[(plane * op.bins + u) * op.bins + v] = sum / (total + kHistogramEpsilon);
}

template <class T, class Look>
__global__ void apply_look(const Look op) {
  await_earlier_kernels();
  const int pixel = blockIdx.x * kThreads + threadIdx.x, y = pixel / op.picture.width;
  if (y < op.picture.height) recolour_pixel<T>(op, y, pixel - y * op.picture.width);
}

template <class Look>
void launch_look(const Look& op, const Launcher& launcher) {
  with_sample_type(op.picture, [&](auto sample) {
    launcher(apply_look<decltype(sample), Look>, ceil_div(op.picture.height * op.picture.width, kThreads),
             kThreads, 0, op);
  });
}

}  // namespace

void launch(const Histogram& op, const Launcher& launcher) {
  const int side = ceil_div(op.bins, kBinTile), tiles = op.planes * side * side;
  with_kernel(op, [&](auto kernel) {
    launcher(bin_samples<decltype(kernel)::value>, dim3(op.slices, tiles), kThreads, 0, op);
  });
  launcher(finish_histogram, dim3(kBinTile, tiles), kThreads, 0, op);
}

void launch(const ApplyLut& op, const Launcher& launcher) { launch_look(op, launcher); }
void launch(const ApplyGrid& op, const Launcher& launcher) { launch_look(op, launcher); }

}  // namespace huegen::cuda
