#include "cpu/isa.h"

#include <stdexcept>
#include <utility>

#if defined(HUEGEN_X86) && defined(_MSC_VER)
#include <immintrin.h>
#include <intrin.h>
#endif

namespace huegen::cpu {

// clang-format off
namespace avx512 { Runner run; }
namespace avx2 { Runner run; }
namespace neon { Runner run; }
namespace scalar { Runner run; }
// clang-format on

namespace {

std::vector<std::pair<std::string, Runner*>> usable() {
  std::vector<std::pair<std::string, Runner*>> found;
#ifdef HUEGEN_X86
#ifdef _MSC_VER
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const auto saved_state = basic[2] >> 27 & 1 ? _xgetbv(0) : 0;
  const bool has_avx2 = (saved_state & 0x6) == 0x6 && (basic[2] >> 12 & 1) && (extended[1] >> 5 & 1);
  const bool has_avx512 = (saved_state & 0xe6) == 0xe6 && (extended[1] & 0xc0030000u) == 0xc0030000u;
#else
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
#endif
  if (has_avx512) found.emplace_back("avx512", avx512::run);
  if (has_avx2) found.emplace_back("avx2", avx2::run);
#elif defined(HUEGEN_ARM)
  found.emplace_back("neon", neon::run);
#endif
  found.emplace_back("scalar", scalar::run);
  return found;
}

}  // namespace

std::vector<std::string> supported_isas() {
  std::vector<std::string> names;
  for (const auto& entry : usable()) names.push_back(entry.first);
  return names;
}

bool has_avx512_bf16() {
#ifdef HUEGEN_BF16
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

Runner* runner_for(const std::string& isa) {
  for (const auto& [name, runner] : usable()) {
    if (name == isa) return runner;
  }
  throw std::invalid_argument("unsupported instruction set " + isa);
}

}  // namespace huegen::cpu
