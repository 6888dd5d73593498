// The 8-bit product on AMX tiles. The includer defines the `_tile_` intrinsics: the compiler's in
// the library, and scalar ones in the tests.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/prefetch_queue.hpp"

namespace somite::detail {
namespace {

constexpr Index amx_tile_height = 16;
constexpr Index amx_tile_bytes = 64;  ///< Per row of a tile.

/// The operand of `ldtilecfg`.
struct alignas(64) AmxConfiguration {
  std::uint8_t palette = 1;
  std::array<std::uint8_t, 15> reserved{};
  std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<std::uint8_t, 16> heights{16, 16, 16, 16, 16, 16, 16, 16};
};

/// Tiles 0 to 3 contain 32 by 32 results, 4 and 5 the rows, and 6 and 7 two groups of units.
inline void multiply_int8_with_amx(const Int8ProductArguments& p) {
  static_assert(int8_block_size == 2 * amx_tile_height);
  static constexpr AmxConfiguration configuration;
  // Other libraries on this thread configure the tiles too.
  _tile_loadconfig(&configuration);
  PrefetchQueue next_rows = p.next_rows;
  const Index depth = p.depth;
  const Index out_bytes = 4 * p.out_stride;
  for (Index group = 0; group < p.group_count; group += 2) {
    const std::uint8_t* const units = p.units + (group * group_size * depth);
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (Index c = 0; c < depth; c += amx_tile_bytes) {
      for (Index i = 0; i < 4; ++i) prefetch_next_line(next_rows);
      _tile_loadd(4, p.rows + c, int8_row_stride);
      // Units are read once, so they should not evict the rows from the L1 cache.
      _tile_stream_loadd(6, units + (c * group_size), amx_tile_bytes);
      _tile_dpbsud(0, 4, 6);
      _tile_stream_loadd(7, units + ((depth + c) * group_size), amx_tile_bytes);
      _tile_dpbsud(1, 4, 7);
      _tile_loadd(5, p.rows + (amx_tile_height * int8_row_stride) + c, int8_row_stride);
      _tile_dpbsud(2, 5, 6);
      _tile_dpbsud(3, 5, 7);
    }
    std::int32_t* const upper = p.out + (group * group_size);
    std::int32_t* const lower = upper + (amx_tile_height * p.out_stride);
    _tile_stored(0, upper, out_bytes);
    _tile_stored(1, upper + group_size, out_bytes);
    _tile_stored(2, lower, out_bytes);
    _tile_stored(3, lower + group_size, out_bytes);
  }
  _tile_release();
}

}  // namespace
}  // namespace somite::detail
