// huegen._native.cuda: programs, and the calls of huegen.gpu.device.Runtime.
#include "cuda/launch.h"
#include "program.h"

namespace huegen::cuda {
namespace {

template <class T = void*>
T handle(uintptr_t value) {
  return reinterpret_cast<T>(value);
}

uintptr_t number(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

class CudaProgram : public Program {
 public:
  CudaProgram(bool half, bool overlap) : half_(half), overlap_(overlap) {}

  void run(const std::vector<uintptr_t>& slots, uintptr_t stream) {
    // The first kernel waits in full, for work that may not be ours.
    Launcher launcher = {handle<cudaStream_t>(stream), half_, false};
    for (const Operator& any : bind(slots)) {
      std::visit([&](const auto& op) { launch(op, launcher); }, any);
      launcher.overlap = overlap_;
    }
  }

 private:
  bool half_, overlap_;
};

void bind_devices(py::module_& module) {
  module.def("device_count", [] {
    int count;
    HUEGEN_CHECK(cudaGetDeviceCount(&count));
    return count;
  });
  module.def("describe", [](int index) {
    cudaDeviceProp gpu;
    HUEGEN_CHECK(cudaGetDeviceProperties(&gpu, index));
    return std::tuple(std::string(gpu.name), 10 * gpu.major + gpu.minor, gpu.multiProcessorCount,
                      gpu.sharedMemPerBlockOptin);
  });
  module.def("versions", [] {
    int driver;
    HUEGEN_CHECK(cudaDriverGetVersion(&driver));
    return std::pair(driver, CUDART_VERSION);
  });
  module.def("swap_device", [](int index) {
    int previous;
    HUEGEN_CHECK(cudaGetDevice(&previous));
    HUEGEN_CHECK(cudaSetDevice(index));
    return previous;
  });
}

void bind_memory(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  module.def("device_of", [](uintptr_t address) {
    cudaPointerAttributes found;
    HUEGEN_CHECK(cudaPointerGetAttributes(&found, handle(address)));
    return found.type == cudaMemoryTypeDevice || found.type == cudaMemoryTypeManaged ? found.device : -1;
  });
  module.def(
      "allocate",
      [](size_t size) {
        void* address;
        HUEGEN_CHECK(cudaMalloc(&address, size));
        return number(address);
      },
      unlocked);
  module.def(
      "allocate_pinned",
      [](size_t size) {
        void* address;
        HUEGEN_CHECK(cudaMallocHost(&address, size));
        return number(address);
      },
      unlocked);
  module.def("free", [](uintptr_t address) { HUEGEN_CHECK(cudaFree(handle(address))); }, unlocked);
  module.def("free_pinned", [](uintptr_t address) { HUEGEN_CHECK(cudaFreeHost(handle(address))); }, unlocked);
  module.def(
      "copy",
      [](uintptr_t target, uintptr_t source, size_t size, uintptr_t stream) {
        HUEGEN_CHECK(cudaMemcpyAsync(handle(target), handle(source), size, cudaMemcpyDefault,
                                     handle<cudaStream_t>(stream)));
      },
      unlocked);
}

void bind_streams(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  module.def("create_stream", [] {
    cudaStream_t stream;
    HUEGEN_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return number(stream);
  });
  module.def("destroy_stream",
             [](uintptr_t stream) { HUEGEN_CHECK(cudaStreamDestroy(handle<cudaStream_t>(stream))); });
  module.def(
      "synchronize",
      [](uintptr_t stream) { HUEGEN_CHECK(cudaStreamSynchronize(handle<cudaStream_t>(stream))); }, unlocked);
  module.def("wait_for", [](uintptr_t stream, uintptr_t other) {
    cudaEvent_t event;
    HUEGEN_CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    cudaError_t status = cudaEventRecord(event, handle<cudaStream_t>(other));
    if (status == cudaSuccess) status = cudaStreamWaitEvent(handle<cudaStream_t>(stream), event, 0);
    HUEGEN_CHECK(cudaEventDestroy(event));
    check(status, "waiting for the caller's stream");
  });
  // Relaxed, because Python's collector may free some other buffer in the middle of a capture.
  module.def("begin_capture", [](uintptr_t stream) {
    HUEGEN_CHECK(cudaStreamBeginCapture(handle<cudaStream_t>(stream), cudaStreamCaptureModeRelaxed));
  });
  module.def("end_capture", [](uintptr_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    HUEGEN_CHECK(cudaStreamEndCapture(handle<cudaStream_t>(stream), &graph));
    const cudaError_t status = cudaGraphInstantiate(&executable, graph, 0);
    HUEGEN_CHECK(cudaGraphDestroy(graph));
    check(status, "cudaGraphInstantiate");
    return number(executable);
  });
  module.def("launch_graph", [](uintptr_t graph, uintptr_t stream) {
    HUEGEN_CHECK(cudaGraphLaunch(handle<cudaGraphExec_t>(graph), handle<cudaStream_t>(stream)));
  });
  module.def("destroy_graph",
             [](uintptr_t graph) { HUEGEN_CHECK(cudaGraphExecDestroy(handle<cudaGraphExec_t>(graph))); });
}

}  // namespace

void bind(py::module_ module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      py::set_error(py::module_::import("huegen.errors").attr("BackendError"), error.what());
    }
  });
  bind_devices(module);
  bind_memory(module);
  bind_streams(module);
  py::class_<CudaProgram>(module, "Program", py::module_local())
      .def(py::init<bool, bool>())
      .def("add", &CudaProgram::add)
      .def("run", &CudaProgram::run, py::call_guard<py::gil_scoped_release>());
  module.def("can_overlap_kernels", &can_overlap_kernels);
  module.def("conv_algorithms", &conv_algorithms);
  module.def("conv_cost", [](const py::dict& fields, bool half) {
    Program program;
    program.add("Conv", fields);
    const ConvCost cost = conv_cost(std::get<Conv>(program.bind({}).front()), half);
    return std::tuple(cost.pixels, cost.channels, cost.threads, cost.blocks, cost.rounds, cost.shared_bytes);
  });
}

}  // namespace huegen::cuda
