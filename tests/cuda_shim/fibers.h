#pragma once

#include <cuda_runtime.h>

namespace shim {
void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);
}
