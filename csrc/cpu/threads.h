// One process-wide pool of workers, and their scratch memory.
#pragma once

#include <cstddef>

namespace huegen::cpu {

// Runs task(context, i) for every i < count on up to `threads` threads, the caller's included.
// A caller that finds the pool busy does its own tasks alone. Rethrows what a task throws.
void run_tasks(int count, int threads, void (*task)(const void*, int), const void* context);

template <class Task>
static void parallel_for(int count, int threads, const Task& task) {
  run_tasks(
      count, threads, [](const void* context, int i) { (*static_cast<const Task*>(context))(i); }, &task);
}

// This thread's scratch floats, 64-byte aligned, valid until its next call.
float* scratch(size_t count);

}  // namespace huegen::cpu
