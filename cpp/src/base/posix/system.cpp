#include "base/system.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#endif

#include <algorithm>
#include <fstream>
#include <memory>
#include <sstream>

#include "base/buffer.hpp"
#include "base/posix/cgroup.hpp"

namespace somite::detail {

void request_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (std::align(huge_page_size, huge_page_size, memory, bytes) != nullptr)
    madvise(memory, bytes / huge_page_size * huge_page_size, MADV_HUGEPAGE);
#endif
}

double get_memory_limit() {
  const double bytes = std::min(
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
      read_memory_limit());
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0) return bytes;
  return std::min(bytes, static_cast<double>(limit.rlim_cur));
}

double get_cpu_quota() { return read_cpu_quota(); }

int count_allowed_cpus() {
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return 0;
}

bool request_amx_permission() {
#if defined(__linux__) && defined(__x86_64__)
  // Older kernel headers lack ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA.
  constexpr int request_permission = 0x1023, tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

bool has_arm_dot_product() {
#ifdef __ARM_FEATURE_DOTPROD  // Defined by default for Apple's CPUs.
  return true;
#elif defined(__linux__) && defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

std::int64_t get_process_id() { return getpid(); }

// Reads Linux's flag PF_FORKNOEXEC from the ninth field of /proc/self/stat.
bool is_forked_without_exec() {
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 9; ++field) fields >> skipped;
  unsigned flags = 0;
  return fields >> flags && (flags & 0x40U) != 0;
}

bool register_fork_handler(bool (*prepare)(), void (*handler)()) {
  return prepare() && pthread_atfork(handler, nullptr, nullptr) == 0;
}

std::filesystem::path find_binary(const void* address) {
  Dl_info binary{};
  return dladdr(address, &binary) != 0 ? binary.dli_fname : "";
}

void* load_symbol(const std::filesystem::path& library, const char* name, std::string& error) {
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const symbol = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (symbol == nullptr) error = dlerror();
  return symbol;
}

}  // namespace somite::detail
