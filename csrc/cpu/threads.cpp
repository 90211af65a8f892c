#include "cpu/threads.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif
#ifdef HUEGEN_X86
#include <xmmintrin.h>
#endif

namespace huegen::cpu {
namespace {

// Operators follow each other within microseconds, and waking a sleeping thread takes tens of them.
constexpr std::chrono::microseconds kSpinTime{300};

// Subnormal numbers cost some x86 processors a hundred cycles each.
struct FlushSubnormals {
#ifdef HUEGEN_X86
  const unsigned saved = _mm_getcsr();
  FlushSubnormals() { _mm_setcsr(saved | 0x8040); }
  ~FlushSubnormals() { _mm_setcsr(saved); }
#endif
};

struct Job {
  void (*task)(const void*, int);
  const void* context;
  int count, seats;
  std::atomic<int> next{0}, helpers{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error = nullptr;

  void work() {
    [[maybe_unused]] const FlushSubnormals flush;
    try {
      for (int i; (i = next++) < count;) task(context, i);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

class Pool {
 public:
  void run(Job& job) {
    const bool shared = job.seats > 0 && offer(job);
    job.work();
    if (!shared) return;
    {
      const std::lock_guard lock(mutex_);
      job_ = nullptr;
    }
    while (job.helpers > 0) std::this_thread::yield();
  }

 private:
  bool offer(Job& job) {
    const std::lock_guard lock(mutex_);
    if (job_) return false;
    try {
      for (; workers_ < job.seats; ++workers_)
        std::thread([this, index = workers_] { serve(index); }).detach();
    } catch (const std::system_error&) {
      // The process may start no more threads; those that it has do the work.
    }
    job_ = &job;
    ++generation_;
    wake_.notify_all();
    return true;
  }

  void serve(int index) {
    bool was_needed = true;
    for (unsigned seen = 0;;) {
      const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
      while (was_needed && generation_ == seen && std::chrono::steady_clock::now() < deadline)
        std::this_thread::yield();
      std::unique_lock lock(mutex_, std::defer_lock);
      while (!lock.try_lock()) std::this_thread::yield();
      wake_.wait(lock, [&] { return generation_ != seen; });
      seen = generation_;
      Job* job = job_;
      if (job) was_needed = index < job->seats;
      if (!job || !was_needed) continue;
      ++job->helpers;
      lock.unlock();
      job->work();
      --job->helpers;
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<unsigned> generation_{0};
  Job* job_ = nullptr;
  int workers_ = 0;
};

// Never destroyed: its workers outlive static destructors. A forked child has none, so it starts anew.
Pool* pool = [] {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
  return new Pool;
}();

}  // namespace

void run_tasks(int count, int threads, void (*task)(const void*, int), const void* context) {
  Job job{task, context, count, (count < threads ? count : threads) - 1};
  pool->run(job);
  if (job.error) std::rethrow_exception(job.error);
}

float* scratch(size_t count) {
  struct alignas(64) Line {
    float values[16];
  };
  thread_local std::unique_ptr<Line[]> lines;
  thread_local size_t capacity = 0;
#ifdef __SANITIZE_ADDRESS__
  capacity = 0;  // so that the sanitizer sees each request's own end
#endif
  if (count > capacity) {
    lines.reset(new Line[(count + 15) / 16]);
    capacity = count;
  }
  return reinterpret_cast<float*>(lines.get());
}

}  // namespace huegen::cpu
