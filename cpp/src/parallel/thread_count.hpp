#pragma once

namespace somite::detail {

/// Returns the minimum of OpenMP's setting (OMP_NUM_THREADS, threadpoolctl), the affinity mask's
/// size and the cgroup's CPU quota, or 1 without OpenMP.
int get_default_thread_count();

/// Returns whether the library was loaded in a forked child, where OpenMP's pool may list threads
/// of the parent.
bool may_have_stale_thread_pool();

}  // namespace somite::detail
