// Running a kernel's threads as fibers.
#include "fibers.h"

#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <vector>

// swapcontext makes a system call, and AddressSanitizer's version clears a whole stack each time, so
// only a fiber's first entry uses it.
#define SWITCHING __attribute__((noinline, no_sanitize("address", "undefined")))

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace shim {
namespace {

constexpr size_t kStackBytes = 128 * 1024;
enum class State { kReady, kAtWarp, kAtBarrier, kDone };

struct Copy {
  uint4 *target, value;
  int group;
};

struct Fiber {
  void* resume[5];
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  bool started = false;
  State state;
  void* offered;
  void (*exchange)(void**);
  std::vector<Copy> copies;
  int groups;
};

Fiber fibers[1024];
Fiber* current;
void* scheduler[5];
const std::function<void()>* kernel;
uint4* shared_memory;

SWITCHING void jump(void** target) { __builtin_longjmp(target, 1); }

SWITCHING void pause_as(State state) {
  current->state = state;
  if (!__builtin_setjmp(current->resume)) jump(scheduler);
}

void serve() {
  for (;;) {
    (*kernel)();
    pause_as(State::kDone);
  }
}

SWITCHING void resume(int thread) {
  current = &fibers[thread];
  threadIdx.x = thread;
  if (__builtin_setjmp(scheduler)) return;
  if (current->started) jump(current->resume);
  static ucontext_t context;
  current->started = true;
  getcontext(&context);
  context.uc_stack = {current->stack.get(), 0, kStackBytes};
  makecontext(&context, serve, 0);
  setcontext(&context);
}

// Runs a warp until all its lanes are done or at a barrier. Returns whether any is at a barrier.
bool advance_warp(int first) {
  for (;;) {
    int meeting = 0, waiting = 0;
    void* offered[32];
    for (int lane = 0; lane < 32; ++lane) {
      Fiber& fiber = fibers[first + lane];
      if (fiber.state != State::kDone) resume(first + lane);
      meeting += fiber.state == State::kAtWarp;
      waiting += fiber.state == State::kAtBarrier;
      offered[lane] = fiber.offered;
    }
    if (!meeting) return waiting;
    if (meeting != 32) {
      std::fputs("a warp-wide instruction was reached by only some lanes\n", stderr);
      std::abort();
    }
    fibers[first].exchange(offered);
  }
}

}  // namespace

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  gridDim = config.grid, blockDim = config.block, kernel = &thread;
  shared_memory = static_cast<uint4*>(std::malloc(config.shared));
  const unsigned blocks = gridDim.x * gridDim.y * gridDim.z, warps = blockDim.x / 32;
  for (unsigned block = 0; block < blocks; ++block) {
    blockIdx = {block % gridDim.x, block / gridDim.x % gridDim.y, block / gridDim.x / gridDim.y};
    std::memset(shared_memory, 0xff, config.shared);
    for (unsigned i = 0; i < blockDim.x; ++i)
      fibers[i].state = State::kReady, fibers[i].groups = 0, fibers[i].copies.clear();
    for (bool waiting = true; waiting;) {
      waiting = false;
      // Every other block runs its warps backward, to show races in both directions.
      for (unsigned i = 0; i < warps; ++i) waiting |= advance_warp(32 * (block % 2 ? warps - 1 - i : i));
    }
  }
  std::free(shared_memory);
}

void meet_warp(void* mine, void (*exchange)(void**)) {
  current->offered = mine, current->exchange = exchange;
  pause_as(State::kAtWarp);
}

uint4* dynamic_shared() { return shared_memory; }

// The target is undefined from now until the copy is awaited.
void copy_async(uint4* target, const uint4& value) {
  *target = {~0u, ~0u, ~0u, ~0u};
  current->copies.push_back({target, value, current->groups});
}

void commit_copies() { ++current->groups; }

void await_copies(int pending) {
  auto copy = current->copies.begin();
  for (; copy != current->copies.end() && copy->group < current->groups - pending; ++copy)
    *copy->target = copy->value;
  current->copies.erase(current->copies.begin(), copy);
}

}  // namespace shim

void __syncthreads() { shim::pause_as(shim::State::kAtBarrier); }
