// Every instruction that the kernels need beyond plain CUDA C++, with fallbacks for Turing.
// tests/cuda_shim replaces this file to run the other sources on a CPU.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

namespace huegen::cuda {

__device__ __forceinline__ uint4* dynamic_shared() {
  extern __shared__ uint4 memory[];
  return memory;
}

// From Hopper on, a kernel may start while the one before it still runs. Until this returns, it may
// read weights and nothing else, and write nothing but shared memory. Every thread must call it.
__device__ __forceinline__ void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ __forceinline__ __half2 as_halves(uint32_t bits) { return *reinterpret_cast<__half2*>(&bits); }
__device__ __forceinline__ uint32_t as_bits(__half2 pair) { return *reinterpret_cast<uint32_t*>(&pair); }

__device__ __forceinline__ uint32_t pack_halves(float low, float high) {
  return as_bits(__floats2half2_rn(low, high));
}
__device__ __forceinline__ float2 unpack_halves(uint32_t pair) { return __half22float2(as_halves(pair)); }
__device__ __forceinline__ uint32_t multiply_halves(uint32_t a, uint32_t b) {
  return as_bits(__hmul2(as_halves(a), as_halves(b)));
}
__device__ __forceinline__ uint32_t multiply_add_halves(uint32_t a, uint32_t b, uint32_t c) {
  return as_bits(__hfma2(as_halves(a), as_halves(b), as_halves(c)));
}

// Starts copying 16 bytes to shared memory, or zeros if not `valid`. `source` must be readable either way.
// With kReused, the line is kept in the first-level cache.
template <bool kReused>
__device__ __forceinline__ void copy_async(uint4* target, const uint4* source, bool valid = true) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(target), size = valid ? 16 : 0;
  if constexpr (kReused)
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source), "r"(size)
                 : "memory");
  else
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source), "r"(size)
                 : "memory");
#else
  *target = valid ? *source : uint4{0, 0, 0, 0};
#endif
}

__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but this thread's newest kPending groups of copies.
template <int kPending>
__device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

// Lane i names row i % 8 of matrix i / 8. Lane i receives word i % 4 of row i / 4 of each matrix.
__device__ __forceinline__ uint4 load_matrices(const uint4* row) {
  uint4 a;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w)
               : "r"(unsigned(__cvta_generic_to_shared(row)))
               : "memory");
  return a;
}

#define HUEGEN_SUMS(d) "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])

// d[16, 8] += a[16, 16] b[16, 8], in halves with float sums.
__device__ __forceinline__ void mma_half(float (&d)[4], const uint4& a, uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, "
      "%1, %2, %3};"
      : HUEGEN_SUMS(d)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#else
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
      : HUEGEN_SUMS(d)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#endif
}

// d[16, 8] += a[16, 8] b[8, 8], to float accuracy.
__device__ __forceinline__ void mma_float(float (&d)[4], const uint4& a, uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  // TF32 keeps 10 bits, so each operand is split in two and three products are summed. Tensor cores
  // round toward zero, which would bias a long sum: it is kept outside them.
  const auto high = [](uint32_t v) { return v & 0xffffe000u; };
  const auto low = [&](uint32_t v) { return __float_as_uint(__uint_as_float(v) - __uint_as_float(high(v))); };
  float sum[4] = {};
  const auto product = [&](auto left, auto right) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : HUEGEN_SUMS(sum)
        : "r"(left(a.x)), "r"(left(a.y)), "r"(left(a.z)), "r"(left(a.w)), "r"(right(b0)), "r"(right(b1)));
  };
  product(low, high);
  product(high, low);
  product(high, high);
  for (int i = 0; i < 4; ++i) d[i] += sum[i];
#else
  // Turing's tensor cores have no float input, so the operands are fetched from the lanes that hold them.
  const int lane = threadIdx.x % 32;
  const auto from = [](uint32_t v, int source) { return __uint_as_float(__shfl_sync(~0u, v, source)); };
#pragma unroll 1
  for (int k = 0; k < 4; ++k) {
    const int row = lane / 4 * 4 + k, column = lane % 4 * 8 + k;
    const float top0 = from(a.x, row), bottom0 = from(a.y, row), top1 = from(a.z, row),
                bottom1 = from(a.w, row);
    for (int j = 0; j < 2; ++j) {
      const float w0 = from(b0, column + 4 * j), w1 = from(b1, column + 4 * j);
      d[j] += top0 * w0 + top1 * w1;
      d[2 + j] += bottom0 * w0 + bottom1 * w1;
    }
  }
#endif
}
#undef HUEGEN_SUMS

}  // namespace huegen::cuda
