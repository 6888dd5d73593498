// The limits of this process's cgroups, version 1 or 2. `root` contains `proc` and `sys`.
#pragma once

#include <filesystem>

namespace somite::detail {

/// The CPU quota in cores, rounded up. Infinity if there is none.
double read_cpu_quota(const std::filesystem::path& root = "/");

/// The memory limit in bytes. Infinity if there is none.
double read_memory_limit(const std::filesystem::path& root = "/");

}  // namespace somite::detail
