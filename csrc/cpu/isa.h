// Choosing among the builds of kernels.cpp.
#pragma once

#include <string>
#include <vector>

#include "operator_list.h"

namespace huegen::cpu {

using Runner = void(const Operator& op, int threads);

// The instruction sets that this processor and this build share, fastest first.
std::vector<std::string> supported_isas();

// Whether the avx512 build may multiply pairs of bf16. Ask only where that build is supported.
bool has_avx512_bf16();

Runner* runner_for(const std::string& isa);

}  // namespace huegen::cpu
