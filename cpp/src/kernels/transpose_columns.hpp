// Transposition of separate columns into rows.
#pragma once

#include "kernels/transpose.hpp"

namespace somite::detail {
namespace {

SOMITE_INLINE void transpose_tile(std::array<Vector<double>, width_of<double>>& tile) {
#if XSIMD_WITH_AVX512F
  // Three perfect shuffles transpose 8 by 8 values.
  const __m512i low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
  const __m512i high = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
  SOMITE_UNROLL for (Index stage = 0; stage < 3; ++stage) {
    const auto input = tile;
    SOMITE_UNROLL for (Index i = 0; i < 4; ++i) {
      tile[2 * i] = _mm512_permutex2var_pd(input[i], low, input[i + 4]);
      tile[(2 * i) + 1] = _mm512_permutex2var_pd(input[i], high, input[i + 4]);
    }
  }
#else
  xsimd::transpose(tile.data(), tile.data() + width_of<double>);
#endif
}

template <class T>
void transpose_columns(const T* const* columns, Index row_count, Index stride, T* out) {
  constexpr Index size = width_of<T>;
  for (Index next = 0; next < row_count; next += size) {
    const Index row = min_index(next, row_count - size);  // The last tile overlaps the one before.
    std::array<Vector<T>, size> tile;
    SOMITE_UNROLL for (Index c = 0; c < size; ++c) tile[c] = load(columns[c] + row);
    transpose_tile(tile);
    SOMITE_UNROLL for (Index i = 0; i < size; ++i) {
      tile[i].store_unaligned(out + ((row + i) * stride));
    }
  }
}

}  // namespace
}  // namespace somite::detail
