// Builds the table of kernels for this CPU, once. Each supported instruction set, from the oldest
// to the newest, overrides the entries that it implements. cmake/kernels.cmake compiles them.
#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>
#include <xsimd/config/xsimd_cpuid.hpp>

#include "base/compiler.hpp"
#include "base/system.hpp"
#include "kernels/kernels.hpp"

namespace somite::detail {

using InstallKernels = void(Kernels&);
InstallKernels install_sse2_kernels, install_avx2_kernels, install_avx512_kernels,
    install_avx512vnni_kernels, install_amx_kernels, install_neon_kernels, install_dotprod_kernels;

namespace {

struct InstructionSet {
  const char* name;
  InstallKernels* install;
  bool is_supported;
  bool (*request_permission)() = nullptr;  ///< Called only if the set would be used.
};

auto list_instruction_sets() {
#ifdef __aarch64__
  return std::to_array<InstructionSet>({
      {"neon", install_neon_kernels, true},
      {"dotprod", install_dotprod_kernels, has_arm_dot_product()},
  });
#else
  const auto cpu = xsimd::available_architectures();
  [[maybe_unused]] const bool avx512 = cpu.avx512bw != 0 && cpu.avx512dq != 0 && cpu.avx512cd != 0;
  return std::to_array<InstructionSet>({
#ifndef SOMITE_OMIT_SSE2
      {"sse2", install_sse2_kernels, true},
#endif
      {"avx2", install_avx2_kernels, cpu.fma3_avx2 != 0},
#if SOMITE_AVX512
      {"avx512", install_avx512_kernels, avx512},
      {"avx512vnni", install_avx512vnni_kernels, avx512 && cpu.avx512vnni_bw != 0},
      {"amx", install_amx_kernels, avx512 && cpu.avx512vnni_bw != 0, request_amx_permission},
#endif
  });
#endif
}

/// Not inlined, since its stack frame would slow every call of `get_kernels`.
SOMITE_NOINLINE const Kernels& build_table() {
  const char* const variable = std::getenv("SOMITE_SIMD");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view max_name = variable != nullptr ? variable : "";
  static Kernels table{};
  std::string names;
  for (const InstructionSet& set : list_instruction_sets()) {
    if (set.is_supported && (set.request_permission == nullptr || set.request_permission())) {
      set.install(table);
      table.name = set.name;
    }
    if (table.name == nullptr) throw std::runtime_error("this build of somite needs AVX2");
    if (set.name == max_name) return table;
    names += (names.empty() ? "" : ", ") + std::string(set.name);
  }
  if (max_name.empty()) return table;
  throw std::invalid_argument("SOMITE_SIMD is '" + std::string(max_name) +
                              "', but must be one of " + names);
}

}  // namespace

const Kernels& get_kernels() {
  static const Kernels& table = build_table();
  return table;
}

}  // namespace somite::detail
