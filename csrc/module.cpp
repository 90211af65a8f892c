// huegen._native: the CPU kernels, and the CUDA ones as a submodule where they were built.
#include "cpu/isa.h"
#include "program.h"

namespace huegen {
namespace cuda {
void bind(py::module_ module);
}

namespace {

class CpuProgram : public Program {
 public:
  CpuProgram(const std::string& isa, int threads) : run_(cpu::runner_for(isa)), threads_(threads) {}

  void run(const std::vector<uintptr_t>& slots) {
    for (const Operator& op : bind(slots)) run_(op, threads_);
  }

 private:
  cpu::Runner* run_;
  int threads_;
};

}  // namespace

PYBIND11_MODULE(_native, module) {
  module.def("supported_isas", &cpu::supported_isas);
  module.def("has_avx512_bf16", &cpu::has_avx512_bf16);
  py::class_<CpuProgram>(module, "CpuProgram")
      .def(py::init<const std::string&, int>())
      .def("add", &CpuProgram::add)
      .def("run", &CpuProgram::run, py::call_guard<py::gil_scoped_release>());
#ifdef HUEGEN_WITH_CUDA
  cuda::bind(module.def_submodule("cuda"));
#else
  module.attr("cuda") = py::none();
#endif
}

}  // namespace huegen
