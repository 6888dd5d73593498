#include <somite/build_info.hpp>

#include "device/devices.hpp"
#include "kernels/kernels.hpp"
#include "parallel/thread_count.hpp"

namespace somite {

BuildInfo build_info() {
#ifdef __clang__
  const char* const compiler = "Clang " __clang_version__;
#elif defined(__GNUC__)
  const char* const compiler = "GCC " __VERSION__;
#else
  const std::string compiler = "MSVC " + std::to_string(_MSC_FULL_VER);
#endif
#ifdef _OPENMP
  constexpr bool has_openmp = true;
#else
  constexpr bool has_openmp = false;
#endif
  return {.version = SOMITE_VERSION,
          .simd = detail::get_kernels().name,
          .threads = detail::get_default_thread_count(),
          .compiler = compiler,
          .cuda = detail::cuda::get_status(),
          .openmp = has_openmp};
}

int get_default_thread_count() { return detail::get_default_thread_count(); }

}  // namespace somite
