// The CUDA runtime's memory, streams and graphs. The limits are Turing's, the tightest that huegen supports.
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "fibers.h"

struct Graph {
  std::vector<std::function<void()>> nodes;
};

struct Stream {
  Graph* capture = nullptr;
};

namespace {

constexpr size_t kDefaultShared = 48 * 1024, kMostShared = 64 * 1024;
std::mutex tables;
std::map<const char*, size_t> allocations;
std::map<const void*, size_t> shared_limits;

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream->capture)
    stream->capture->nodes.push_back(work);
  else
    work();
  return cudaSuccess;
}

}  // namespace

cudaError_t shim::launch(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> thread) {
  const dim3 grid = config.grid;
  if (!grid.x || !grid.y || !grid.z || grid.y > 65535 || grid.z > 65535 || config.block.x > 1024)
    return cudaErrorInvalidValue;
  if (const std::lock_guard lock(tables); config.shared > std::max(kDefaultShared, shared_limits[kernel]))
    return cudaErrorInvalidValue;
  return enqueue(config.stream, [=] { run_grid(config, thread); });
}

cudaError_t cudaMallocHost(void** address, size_t size) {
  if (posix_memalign(address, 256, size)) return cudaErrorInvalidValue;
  std::memset(*address, 0xff, size);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, size_t size) {
  if (cudaMallocHost(address, size)) return cudaErrorInvalidValue;
  const std::lock_guard lock(tables);
  allocations[static_cast<char*>(*address)] = size;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* address) { return std::free(address), cudaSuccess; }

cudaError_t cudaFree(void* address) {
  const std::lock_guard lock(tables);
  return allocations.erase(static_cast<char*>(address)) ? cudaFreeHost(address) : cudaErrorInvalidValue;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* address) {
  const std::lock_guard lock(tables);
  const auto after = allocations.upper_bound(static_cast<const char*>(address));
  const bool inside =
      after != allocations.begin() && address < std::prev(after)->first + std::prev(after)->second;
  *found = {inside ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered, 0};
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t size, int, cudaStream_t stream) {
  return enqueue(stream, [=] { std::memcpy(target, source, size); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return *properties = {"emulated GPU", 7, 5, 8, kMostShared}, cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, int, int) { return *value = kMostShared, cudaSuccess; }

cudaError_t cudaFuncSetAttribute(const void* kernel, int, int value) {
  const std::lock_guard lock(tables);
  return shared_limits[kernel] = value, size_t(value) <= kMostShared ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, int) { return *stream = new Stream, cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, cudaSuccess; }
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
  return stream->capture = new Graph, cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return *graph = stream->capture, stream->capture = nullptr, cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, int) {
  return *executable = new Graph(*graph), cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t) {
  for (const auto& node : graph->nodes) node();
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
