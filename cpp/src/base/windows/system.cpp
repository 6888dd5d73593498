#include "base/system.hpp"

#include <windows.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <system_error>

#include "base/buffer.hpp"
#include "base/files.hpp"

namespace somite::detail {
namespace {

/// Returns a limit of the job object that contains this process, such as a container's, or zeros.
template <class Information>
Information query_job(JOBOBJECTINFOCLASS kind) {
  Information information{};
  const BOOL is_in_job =
      QueryInformationJobObject(nullptr, kind, &information, sizeof information, nullptr);
  return is_in_job ? information : Information{};
}

}  // namespace

// Large pages need a privilege, and cannot be requested after the allocation.
void request_huge_pages(void*, std::size_t) {}

double get_memory_limit() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  std::uint64_t bytes = GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : UINT64_MAX;
  const auto job =
      query_job<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation);
  const DWORD flags = job.BasicLimitInformation.LimitFlags;
  if ((flags & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0)
    bytes = std::min<std::uint64_t>(bytes, job.ProcessMemoryLimit);
  if ((flags & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0)
    bytes = std::min<std::uint64_t>(bytes, job.JobMemoryLimit);
  return static_cast<double>(bytes);
}

double get_cpu_quota() {
  const auto job =
      query_job<JOBOBJECT_CPU_RATE_CONTROL_INFORMATION>(JobObjectCpuRateControlInformation);
  if ((job.ControlFlags & JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP) == 0 || job.CpuRate == 0)
    return std::numeric_limits<double>::infinity();
  // The rate is in hundredths of a percent of all CPUs.
  return std::ceil(job.CpuRate * 1e-4 * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

int count_allowed_cpus() {
  // A mask describes one group of up to 64 CPUs, but a process may use several groups.
  GROUP_AFFINITY affinity{};
  if (GetActiveProcessorGroupCount() > 1 || !GetThreadGroupAffinity(GetCurrentThread(), &affinity))
    return 0;
  return std::popcount(affinity.Mask);
}

bool request_amx_permission() { return false; }

bool has_arm_dot_product() { return false; }

std::int64_t get_process_id() { return GetCurrentProcessId(); }

bool is_forked_without_exec() { return false; }

bool register_fork_handler(bool (*)(), void (*)()) { return false; }

std::filesystem::path find_binary(const void* address) {
  constexpr DWORD flags =
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE module = nullptr;
  if (!GetModuleHandleExW(flags, static_cast<LPCWSTR>(address), &module)) return {};
  std::wstring name(UNICODE_STRING_MAX_CHARS, L'\0');
  name.resize(GetModuleFileNameW(module, name.data(), UNICODE_STRING_MAX_CHARS));
  return name;
}

void* load_symbol(const std::filesystem::path& library, const char* name, std::string& error) {
  // The default search would include the current directory.
  const HMODULE module = LoadLibraryExW(library.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const FARPROC symbol = module != nullptr ? GetProcAddress(module, name) : nullptr;
  if (symbol == nullptr) {
    const int code = static_cast<int>(GetLastError());
    error = to_utf8(library) + ": " + std::system_category().message(code);
  }
  return reinterpret_cast<void*>(symbol);
}

}  // namespace somite::detail
