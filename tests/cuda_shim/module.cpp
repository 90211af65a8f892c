#include <pybind11/pybind11.h>

namespace huegen::cuda {
void bind(pybind11::module_ module);
}

PYBIND11_MODULE(emulated_cuda, module) { huegen::cuda::bind(module); }
