#include "parallel/executor.hpp"

#include <atomic>
#include <condition_variable>
#include <exception>
#include <limits>
#include <mutex>
#include <somite/control.hpp>
#include <thread>
#include <utility>

#include "base/errors.hpp"
#include "parallel/thread_count.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace somite::detail {

using Clock = std::chrono::steady_clock;

namespace {
constexpr auto report_interval = std::chrono::milliseconds(50);
/// How long a thread spins before it blocks. It exceeds most serial sections, and is ten times the
/// latency of waking a thread.
constexpr auto spin_timeout = std::chrono::microseconds(500);
/// OpenMP aborts if it cannot start a thread, so a large request is limited to the CPU count.
int limit_thread_count(int requested) {
  if (requested <= 32) return requested;
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 32, requested);
}

/// Closing a region waits for every thread, for a full time slice if one is preempted. After such a
/// stall, tasks run serially for a bounded period, which limits the overhead.
class Backoff {
 public:
  static bool is_active() { return Clock::now() < get_deadline().load(std::memory_order_relaxed); }

  static void record_stall(Clock::duration work_time, Clock::duration stall_time) {
    if (stall_time < spin_timeout || 8 * stall_time < work_time) return;
    get_deadline().store(
        Clock::now() + std::min<Clock::duration>(16 * stall_time, std::chrono::milliseconds(80)),
        std::memory_order_relaxed);
  }

 private:
  static std::atomic<Clock::time_point>& get_deadline() {
    static std::atomic<Clock::time_point> deadline;
    return deadline;
  }
};
}  // namespace

class Executor::ThreadTeam {
 public:
  /// Runs on the calling thread, and calls `after_task` after each task that it executes.
  void run_tasks(Index first, Index task_count, const Task& body,
                 const std::function<void()>& after_task) {
    body_ = &body;
    task_count_ = task_count;
    first_failed_task_ = std::numeric_limits<Index>::max();
    unfinished_count_ = task_count - first;
    unclaimed_count_ = task_count - first;
    notify_waiters();
    while (run_next_task(0)) run_guarded(-1, after_task);
    wait_until([&] { return unfinished_count_ == 0; });
    if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
  }

  void run_worker(int thread) {
    while (!is_stopped_) {
      if (!run_next_task(thread)) wait_until([&] { return unclaimed_count_ > 0 || is_stopped_; });
    }
  }

  void stop() {
    is_stopped_ = true;
    notify_waiters();
  }

 private:
  /// `body_` is valid until the last task ends, so a thread that claims a task may read it.
  bool run_next_task(int thread) {
    Index remaining = unclaimed_count_;
    while (remaining > 0 && !unclaimed_count_.compare_exchange_weak(remaining, remaining - 1)) {
    }
    if (remaining == 0) return false;
    const Index task = task_count_ - remaining;
    run_guarded(task, [&] { (*body_)(task, thread); });
    if (--unfinished_count_ == 0) notify_waiters();
    return true;
  }

  template <class Step>
  void run_guarded(Index task, const Step& step) {
    if (task >= first_failed_task_) return;
    try {
      step();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (task < first_failed_task_) {
        first_failed_task_ = task;
        exception_ = std::current_exception();
      }
    }
  }

  /// Yields while spinning, because the awaited thread may be scheduled on this core.
  template <class Predicate>
  void wait_until(const Predicate& predicate) {
    const auto deadline = Clock::now() + spin_timeout;
    while (Clock::now() < deadline) {
      for (int iteration = 0; iteration < 2000; ++iteration) {
        if (predicate()) return;
      }
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    ++waiter_count_;
    condition_.wait(lock, predicate);
    --waiter_count_;
  }

  void notify_waiters() {
    if (waiter_count_ == 0) return;
    const std::scoped_lock lock(mutex_);
    condition_.notify_all();
  }

  const Task* body_ = nullptr;
  Index task_count_ = 0;
  std::atomic<Index> unclaimed_count_ = 0;
  std::atomic<Index> unfinished_count_ = 0;
  std::atomic<Index> first_failed_task_ = 0;
  std::atomic<int> waiter_count_ = 0;
  std::atomic<bool> is_stopped_ = false;
  std::exception_ptr exception_;
  std::mutex mutex_;
  std::condition_variable condition_;
};

Executor::Executor(int threads, const Progress* progress)
    : thread_count_(threads == 0 ? get_default_thread_count() : limit_thread_count(threads)),
      uses_default_count_(threads == 0),
      progress_(progress != nullptr && *progress ? progress : nullptr) {
  if (threads < 0) throw_invalid_argument("n_threads must be positive, but is ", threads);
#ifndef _OPENMP
  thread_count_ = 1;
#endif
  if (progress_ != nullptr) next_report_ = Clock::now() + report_interval;
}

bool Executor::is_backoff_active() const { return uses_default_count_ && Backoff::is_active(); }

void Executor::run_with_threads(const std::function<void()>& body) {
  if (team_ != nullptr || thread_count_ == 1 || is_backoff_active()) return body();
  open_region(body);
}

void Executor::open_region([[maybe_unused]] const std::function<void()>& body) {
#ifdef _OPENMP
  ThreadTeam team;
  std::exception_ptr exception;
  team_ = &team;
  const auto start = Clock::now();
  Clock::duration work_time{};
  const auto run_region = [&] {
#pragma omp parallel num_threads(thread_count_)
    if (const int thread = omp_get_thread_num(); thread != 0) {
      team.run_worker(thread);
    } else {
      const auto body_start = Clock::now();
      try {
        body();
      } catch (...) {
        exception = std::current_exception();
      }
      work_time = Clock::now() - body_start;
      team.stop();
    }
  };
  if (may_have_stale_thread_pool()) {
    // libgomp starts new threads for a nested region, and does not use its pool.
#pragma omp parallel num_threads(1)
    run_region();
  } else {
    run_region();
  }
  Backoff::record_stall(work_time, Clock::now() - start - work_time);
  team_ = nullptr;
  if (exception) std::rethrow_exception(exception);
#endif
}

void Executor::dispatch_tasks(Index task_count, const Task& body) {
  Index first = 0;
  for (; team_ == nullptr && first < task_count && is_backoff_active(); ++first) {
    body(first, 0);
    poll();
  }
  if (first == task_count) return;
  const auto run_tasks = [&] { team_->run_tasks(first, task_count, body, [&] { poll(); }); };
  if (team_ != nullptr) return run_tasks();
  open_region(run_tasks);
}

void Executor::report_if_due() {
  if (Clock::now() < next_report_) return;
  if ((*progress_)(fraction_)) throw Cancelled();
  next_report_ = Clock::now() + report_interval;
}

}  // namespace somite::detail
