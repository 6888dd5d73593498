// The vector types, and the one instruction that xsimd lacks.
//
// The kernel headers are compiled once per instruction set, so their contents have internal
// linkage: the linker could otherwise pick an AVX-512 copy of a shared function for baseline code.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <xsimd/xsimd.hpp>

#include "base/compiler.hpp"
#include "kernels/kernels.hpp"

namespace somite::detail {
namespace {

template <class T>
using Vector = xsimd::batch<T>;
using Floats = Vector<float>;
using Ints = Vector<std::int32_t>;

template <class T>
constexpr Index width_of = static_cast<Index>(Vector<T>::size);
constexpr Index width = width_of<float>;
constexpr Index lanes = 2 * width;
constexpr Index register_count = XSIMD_WITH_AVX512F || XSIMD_WITH_NEON64 ? 32 : 16;

template <class T>
constexpr T infinity = std::numeric_limits<T>::infinity();

constexpr Index min_index(Index a, Index b) { return a < b ? a : b; }

/// Loads a vector of `T`, converting from `From`.
template <class T, class From>
SOMITE_INLINE Vector<T> load_as(const From* values) {
  if constexpr (std::is_same_v<T, From>) {
    return Vector<T>::load_unaligned(values);
  } else {
    // Compilers turn this loop into one converting load.
    alignas(64) std::array<T, Vector<T>::size> converted;
    for (Index i = 0; i < width_of<T>; ++i) converted[i] = static_cast<T>(values[i]);
    return Vector<T>::load_aligned(converted.data());
  }
}

template <class T>
SOMITE_INLINE Vector<T> load(const T* values) {
  return Vector<T>::load_unaligned(values);
}

/// Adds one term to a reduction. For `dot`, the term is `a * b`; otherwise `a` is the difference.
template <Reduction reduction, class V>
SOMITE_INLINE V add_term(const V& total, const V& a, const V& b) {
  if constexpr (reduction == Reduction::dot) return xsimd::fma(a, b, total);
  if constexpr (reduction == Reduction::squared_l2) return xsimd::fma(a, a, total);
  if constexpr (reduction == Reduction::l1) return total + xsimd::abs(a);
  if constexpr (reduction == Reduction::l_infinity) return xsimd::max(total, xsimd::abs(a));
}

/// Calls `body.template operator()<reduction>()`.
template <class Body>
SOMITE_INLINE auto dispatch_reduction(Reduction reduction, const Body& body) {
  if (reduction == Reduction::dot) return body.template operator()<Reduction::dot>();
  if (reduction == Reduction::squared_l2) return body.template operator()<Reduction::squared_l2>();
  if (reduction == Reduction::l1) return body.template operator()<Reduction::l1>();
  return body.template operator()<Reduction::l_infinity>();
}

/// Each 32-bit lane contains two 16-bit numbers: `a.low * b.low + a.high * b.high`.
SOMITE_INLINE Ints multiply_pairs(const Ints& a, const Ints& b) {
#if XSIMD_WITH_AVX512BW
  return _mm512_madd_epi16(a, b);
#elif XSIMD_WITH_AVX2
  return _mm256_madd_epi16(a, b);
#elif XSIMD_WITH_SSE2
  return _mm_madd_epi16(a, b);
#else
  return vmlal_s16(vmull_s16(vmovn_s32(a), vmovn_s32(b)), vshrn_n_s32(a, 16), vshrn_n_s32(b, 16));
#endif
}

SOMITE_INLINE Ints add_pair_products(const Ints& total, const Ints& a, const Ints& b) {
#ifdef __AVX512VNNI__
  return _mm512_dpwssd_epi32(total, a, b);
#elif XSIMD_WITH_SSE2
  return total + multiply_pairs(a, b);
#else
  // The narrowing instructions are shared by a whole row or column of a register tile.
  const int32x4_t low = vmlal_s16(total, vmovn_s32(a), vmovn_s32(b));
  return vmlal_s16(low, vshrn_n_s32(a, 16), vshrn_n_s32(b, 16));
#endif
}

}  // namespace
}  // namespace somite::detail
