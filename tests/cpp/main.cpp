#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>
#include <somite/build_info.hpp>
#include <string>

#include "base/system.hpp"

namespace {

// Queries the CPU directly, so that a fault in the library's dispatch cannot skip the tests.
bool is_supported_by_cpu([[maybe_unused]] const std::string& simd) {
#ifdef __x86_64__
  if (simd == "avx2") return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (simd.starts_with("avx512") && SOMITE_AVX512 == 0) return false;
  if (simd == "avx512") return __builtin_cpu_supports("avx512bw");
  if (simd == "avx512vnni") return __builtin_cpu_supports("avx512vnni");
  if (simd == "amx") return SOMITE_AVX512 != 0 && somite::detail::request_amx_permission();
#else
  if (simd == "dotprod") return somite::detail::has_arm_dot_product();
#endif
  return true;
}

}  // namespace

// LLVM's OpenMP runtime leaks a block for some terminated threads. It is also at the bottom of
// every parallel region's stack, so stacks are truncated; otherwise our own leaks would be
// suppressed too.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:libomp";
}
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "malloc_context_size=3";
}
// NOLINTEND(bugprone-reserved-identifier)

TEST_CASE("build_info reports the requested instruction set, or else the widest supported one") {
#ifdef __x86_64__
  std::string expected = "sse2";
  for (const char* simd : {"avx2", "avx512", "avx512vnni", "amx"}) {
    if (is_supported_by_cpu(simd)) expected = simd;
  }
#else
  std::string expected = is_supported_by_cpu("dotprod") ? "dotprod" : "neon";
#endif
  if (const char* requested = std::getenv("SOMITE_SIMD")) expected = requested;
  CHECK(somite::build_info().simd == expected);
}

int main(int argc, char** argv) {
  constexpr int skip_exit_code = 77;
  const char* requested = std::getenv("SOMITE_SIMD");
  if (requested != nullptr && !is_supported_by_cpu(requested)) return skip_exit_code;
  return doctest::Context(argc, argv).run();
}
