// Transposition between rows and query blocks, which have one row in each lane.
#pragma once

#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

using SquareTile = std::array<Floats, width>;

SOMITE_INLINE void transpose_tile(SquareTile& tile) {
#if XSIMD_WITH_AVX512F
  // xsimd transposes 16 by 16 floats through memory.
  SquareTile other;
  SOMITE_UNROLL for (Index i = 0; i < width; i += 4) {
    const __m512 low01 = _mm512_unpacklo_ps(tile[i], tile[i + 1]);
    const __m512 high01 = _mm512_unpackhi_ps(tile[i], tile[i + 1]);
    const __m512 low23 = _mm512_unpacklo_ps(tile[i + 2], tile[i + 3]);
    const __m512 high23 = _mm512_unpackhi_ps(tile[i + 2], tile[i + 3]);
    other[i] = _mm512_shuffle_ps(low01, low23, 0x44);
    other[i + 1] = _mm512_shuffle_ps(low01, low23, 0xEE);
    other[i + 2] = _mm512_shuffle_ps(high01, high23, 0x44);
    other[i + 3] = _mm512_shuffle_ps(high01, high23, 0xEE);
  }
  SOMITE_UNROLL for (Index i = 0; i < 4; ++i) {
    const __m512 even01 = _mm512_shuffle_f32x4(other[i], other[i + 4], 0x88);
    const __m512 odd01 = _mm512_shuffle_f32x4(other[i], other[i + 4], 0xDD);
    const __m512 even23 = _mm512_shuffle_f32x4(other[i + 8], other[i + 12], 0x88);
    const __m512 odd23 = _mm512_shuffle_f32x4(other[i + 8], other[i + 12], 0xDD);
    tile[i] = _mm512_shuffle_f32x4(even01, even23, 0x88);
    tile[i + 4] = _mm512_shuffle_f32x4(odd01, odd23, 0x88);
    tile[i + 8] = _mm512_shuffle_f32x4(even01, even23, 0xDD);
    tile[i + 12] = _mm512_shuffle_f32x4(odd01, odd23, 0xDD);
  }
#else
  xsimd::transpose(tile.data(), tile.data() + width);
#endif
}

/// Writes `columns` values of `lanes` rows as `[column][lane]`. `load_row(lane, c)` returns one
/// vector from column `c`, which extends beyond `columns` only if that is below `width`.
template <class LoadRow>
SOMITE_INLINE void transpose_rows(Index columns, float* out, const LoadRow& load_row) {
  for (Index lane = 0; lane < lanes; lane += width) {
    for (Index next = 0; next < columns; next += width) {
      // The last tile overlaps the one before.
      const Index c = next == 0 ? 0 : min_index(next, columns - width);
      SquareTile tile;
      SOMITE_UNROLL for (Index i = 0; i < width; ++i) tile[i] = load_row(lane + i, c);
      transpose_tile(tile);
      SOMITE_UNROLL for (Index i = 0; i < width; ++i) {
        if (i < columns) tile[i].store_unaligned(out + ((c + i) * lanes) + lane);
      }
    }
  }
}

}  // namespace
}  // namespace somite::detail
