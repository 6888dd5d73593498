#pragma once

#include <somite/export.hpp>
#include <string>

namespace somite {

/// Describes this build of the library and its defaults on this machine.
struct BuildInfo {
  std::string version;   ///< The library's version.
  std::string simd;      ///< The instruction set in use. The variable SOMITE_SIMD can lower it.
  int threads = 1;       ///< The default thread count.
  std::string compiler;  ///< The compiler's name and version.
  std::string cuda;      ///< The first CUDA device's name, "not built", "no driver" or "no device".
  bool openmp = false;   ///< Whether this build has OpenMP. If not, every call uses one thread.
};

/// Returns the `BuildInfo`. The first call loads the CUDA library, which starts the driver.
SOMITE_API BuildInfo build_info();

/// Returns `BuildInfo::threads`, without loading the CUDA library.
SOMITE_API int get_default_thread_count();

}  // namespace somite
