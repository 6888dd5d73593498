#include "parallel/thread_count.hpp"

#ifdef _OPENMP

#include <omp.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "base/system.hpp"

namespace somite::detail {
namespace {

// libgomp's idle threads do not survive a fork, and the child would wait for them forever, so
// they are released first; the next region starts new ones. The function is looked up at run time
// because the runtime that the process has loaded may be older than the one compiled against.
int (*pause_runtime)(int kind) = nullptr;

void release_threads() {
  constexpr int soft_pause = 1;  // omp_pause_soft: the runtime keeps its settings.
  pause_runtime(soft_pause);
}

// A Python module's libraries are not in the global scope, and there may be several runtimes, so
// the symbol is looked up in the library that this module's OpenMP calls resolve to.
bool find_pause_function() {
  const auto runtime = find_binary(reinterpret_cast<void*>(&omp_get_max_threads));
  std::string error;
  pause_runtime =
      reinterpret_cast<int (*)(int)>(load_symbol(runtime, "omp_pause_resource_all", error));
  return pause_runtime != nullptr;
}

// This runs at load time, because another library may start the runtime's threads and fork before
// somite's first call. After such a fork, they can no longer be released.
// NOLINTBEGIN(bugprone-throwing-static-initialization)
const bool loaded_after_fork = is_forked_without_exec();
[[maybe_unused]] const bool has_fork_handler =
    !loaded_after_fork && register_fork_handler(find_pause_function, release_threads);
// NOLINTEND(bugprone-throwing-static-initialization)

// LLVM's runtime counts the CPUs only once, so the affinity mask is read directly, unless the
// runtime itself has restricted it by binding this thread.
int read_affinity_count() {
#if _OPENMP >= 201307  // MSVC has OpenMP 2.0, which binds no threads.
  if (omp_get_proc_bind() != omp_proc_bind_false) return omp_get_num_procs();
#endif
  const int cpu_count = count_allowed_cpus();
  return cpu_count > 0 ? cpu_count : omp_get_num_procs();
}

// The mask can change, but the system call is measurable in a small query, so it is cached for 1
// ms.
int get_affinity_count() {
  using Clock = std::chrono::steady_clock;
  thread_local int cpu_count = 1;
  thread_local Clock::time_point expiry_time = Clock::time_point::min();
  if (const auto now = Clock::now(); now >= expiry_time) {
    cpu_count = read_affinity_count();
    expiry_time = now + std::chrono::milliseconds(1);
  }
  return cpu_count;
}

}  // namespace

int get_default_thread_count() {
  static const double quota = get_cpu_quota();
  // `omp_get_max_threads` makes LLVM's runtime reset the affinity of a thread that it has not seen.
  const int cpu_count = static_cast<int>(std::min<double>(get_affinity_count(), quota));
  return cpu_count == 1 ? 1 : std::min(cpu_count, omp_get_max_threads());
}

bool may_have_stale_thread_pool() { return loaded_after_fork; }

}  // namespace somite::detail

#else

namespace somite::detail {

int get_default_thread_count() { return 1; }

}  // namespace somite::detail

#endif
