// Runs the tasks of one call on threads, with progress and cancellation. No other class starts
// threads.
//
// An OpenMP barrier waits for every thread, even one that another process has preempted. A call
// therefore opens one long parallel region, in which the calling thread posts and executes tasks,
// and waits only for tasks that another thread has started.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/buffer.hpp"

namespace somite::detail {

class Executor {
 public:
  using Progress = std::function<bool(double)>;
  using Task = std::function<void(Index task, int thread)>;

  /// The minimum number of multiply-adds for which dispatching a task is cost-effective.
  static constexpr Index min_task_cost = 1 << 19;

  /// `threads` is 0 for the default. `progress` must outlive this.
  explicit Executor(int threads = 1, const Progress* progress = nullptr);

  [[nodiscard]] int threads() const { return thread_count_; }

  /// Runs `body(task, thread)` for every task. If several throw, the lowest task's exception is
  /// rethrown.
  template <class Body>
  void for_each(Index task_count, const Body& body) {
    if (task_count > 1 && thread_count_ > 1) return dispatch_tasks(task_count, std::cref(body));
    for (Index task = 0; task < task_count; ++task) {
      body(task, 0);
      poll();
    }
  }

  /// Runs `body(first, end)` over ranges that cover `0 .. count`. `cost` is per item.
  template <class Body>
  void for_ranges(Index count, Index cost, const Body& body) {
    const Index min_size = ceil_div(min_task_cost, std::max<Index>(cost, 1));
    // The maximum bounds the latency of cancellation.
    const Index max_size = ceil_div(64 * min_task_cost, std::max<Index>(cost, 1));
    const Index size = std::clamp(ceil_div(count, Index{4} * thread_count_), min_size, max_size);
    for_each(ceil_div(count, size),
             [&](Index task, int) { body(task * size, std::min(count, (task + 1) * size)); });
  }

  /// Runs `compute(task, partial)` in parallel, and `merge(partials)` on consecutive tasks' results
  /// in order, so that the total does not depend on the thread count. `partial` is reused, and
  /// contains an earlier task's values.
  template <class Partial, class Compute, class Merge>
  void reduce(Index task_count, const Compute& compute, const Merge& merge) {
    std::vector<Partial> partials(
        std::min<Index>(task_count, thread_count_ == 1 ? 1 : 2 * thread_count_));
    for (Index first = 0; first < task_count; first += std::ssize(partials)) {
      const Index count = std::min<Index>(std::ssize(partials), task_count - first);
      for_each(count, [&](Index i, int) { compute(first + i, partials[i]); });
      merge(std::span<const Partial>(partials).first(count));
    }
  }

  /// Runs `body` on the calling thread inside one parallel region, which its tasks reuse.
  void run_with_threads(const std::function<void()>& body);

  /// Later calls of `advance` move the reported progress from `from` to `to`.
  void begin_stage(double from, double to) {
    stage_start_ = fraction_ = from;
    stage_end_ = to;
  }
  [[nodiscard]] std::pair<double, double> stage() const { return {stage_start_, stage_end_}; }
  void advance(Index completed, Index total) {
    const double fraction = static_cast<double>(completed) /
                            static_cast<double>(std::max<Index>({total, completed, 1}));
    fraction_ = std::max(fraction_, stage_start_ + (fraction * (stage_end_ - stage_start_)));
  }
  /// Reports progress if the interval has elapsed, and throws Cancelled on request. Calling thread
  /// only.
  void poll() {
    if (progress_ != nullptr) report_if_due();
  }

 private:
  class ThreadTeam;

  [[nodiscard]] bool is_backoff_active() const;
  void open_region(const std::function<void()>& body);
  void dispatch_tasks(Index task_count, const Task& body);
  void report_if_due();

  int thread_count_;
  bool uses_default_count_;  ///< An explicit thread count disables the backoff.
  const Progress* progress_;
  ThreadTeam* team_ = nullptr;
  double stage_start_ = 0;
  double stage_end_ = 1;
  double fraction_ = 0;
  std::chrono::steady_clock::time_point next_report_{};
};

/// One `T` per thread, constructed on that thread's first access.
template <class T>
class PerThread {
 public:
  explicit PerThread(const Executor& executor) : slots_(executor.threads()) {}

  template <class... Arguments>
  T& get(int thread, const Arguments&... arguments) {
    std::unique_ptr<T>& slot = slots_[thread];
    if (!slot) slot = std::make_unique<T>(arguments...);
    return *slot;
  }

 private:
  std::vector<std::unique_ptr<T>> slots_;
};

}  // namespace somite::detail
