// The operating system's services, other than those of files.hpp. The build compiles either posix/
// or windows/, and no other directory calls the operating system.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace somite::detail {

/// Returns the minimum of the physical memory and the process's memory limits, in bytes.
double get_memory_limit();

/// Returns the process's CPU quota in cores, rounded up, or infinity if there is none.
double get_cpu_quota();

/// Returns the number of CPUs in the calling thread's affinity mask, or 0 if it is unknown.
int count_allowed_cpus();

/// Requests the use of AMX tiles for this process, and returns whether it is granted.
bool request_amx_permission();

/// Returns whether the CPU has Arm's dot product extension.
bool has_arm_dot_product();

std::int64_t get_process_id();

/// Returns whether this process is known to be a forked child that has not called `exec`.
bool is_forked_without_exec();

/// Calls `prepare()` and, if it returns true, registers `handler` to run before every fork. Does
/// nothing on a system without `fork`. Returns whether `handler` was registered.
bool register_fork_handler(bool (*prepare)(), void (*handler)());

/// Returns the path of the executable or library that contains `address`, or an empty path.
std::filesystem::path find_binary(const void* address);

/// Loads `library` permanently and returns its symbol `name`, or else sets `error` and returns
/// null.
void* load_symbol(const std::filesystem::path& library, const char* name, std::string& error);

}  // namespace somite::detail
