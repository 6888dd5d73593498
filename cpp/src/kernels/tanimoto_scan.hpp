// The kernels of search/filters/tanimoto_scan.cpp.
#pragma once

#include "kernels/panel_arguments.hpp"
#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

/// A column is two vectors of words. Each is a vector of floats, and holds the next one in its
/// lower halves.
float score_tanimoto(const ScoreArguments& row, const std::int32_t* panel,
                     const float* squared_norms, float* scores) {
  std::array<Floats, 4> dots;
  SOMITE_UNROLL for (Floats& dot : dots) dot = Floats(0.0F);
  for (Index n = 0; n < row.count; ++n) {
    const Floats value(row.values[n]);
    SOMITE_UNROLL for (Index v = 0; v < 2; ++v) {
      const Ints words = load(panel + (((2 * Index{row.columns[n]}) + v) * width));
      dots[2 * v] = xsimd::fma(value, xsimd::bitwise_cast<float>(words), dots[2 * v]);
      dots[(2 * v) + 1] =
          xsimd::fma(value, xsimd::bitwise_cast<float>(words << 16), dots[(2 * v) + 1]);
    }
  }
  Floats min(0.0F);
  SOMITE_UNROLL for (Index v = 0; v < 4; ++v) {
    const Floats score = dots[v] / (load(squared_norms + (v * width)) + row.squared_norm);
    score.store_unaligned(scores + (v * width));
    min = xsimd::min(min, score);
  }
  return xsimd::reduce_min(min);
}

template <class T>
Index find_nonzeros(const T* values, Index count, Index* out) {
  Index found_count = 0;
  Index first = 0;
  for (; first + 64 <= count; first += 64) {
    std::uint64_t bits = 0;
    SOMITE_UNROLL for (Index i = 0; i < 64; i += width_of<T>) {
      bits |= static_cast<std::uint64_t>((load(values + first + i) != T{0}).mask()) << i;
    }
    for (; bits != 0; bits &= bits - 1)
      out[found_count++] = first + SOMITE_COUNT_TRAILING_ZEROS(bits);
  }
  for (; first < count; ++first) {
    if (values[first] != 0) out[found_count++] = first;
  }
  return found_count;
}

}  // namespace
}  // namespace somite::detail
