// Scalar versions of the AMX intrinsics, after Intel's pseudocode, so that the library's AMX code
// runs on any CPU.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <stdexcept>

namespace amx_emulation {

struct Tile {
  std::uint16_t row_bytes = 0;
  std::uint8_t height = 0;
  std::uint8_t bytes[16][64] = {};
};

inline std::array<Tile, 8> tiles;

/// Throws where the CPU would raise an invalid-opcode fault.
inline Tile& get_tile(int index) {
  Tile& tile = tiles.at(index);
  if (tile.height == 0 || tile.height > 16 || tile.row_bytes == 0 || tile.row_bytes > 64)
    throw std::logic_error("the tile is not configured");
  return tile;
}

}  // namespace amx_emulation

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
inline void _tile_release() { amx_emulation::tiles = {}; }

inline void _tile_loadconfig(const void* configuration) {
  const auto* const bytes = static_cast<const std::uint8_t*>(configuration);
  _tile_release();
  for (std::size_t i = 0; i < 8 && bytes[0] == 1; ++i) {
    std::memcpy(&amx_emulation::tiles[i].row_bytes, bytes + 16 + (2 * i), 2);
    amx_emulation::tiles[i].height = bytes[48 + i];
  }
}

inline void _tile_zero(int index) { std::memset(amx_emulation::get_tile(index).bytes, 0, 1024); }

inline void _tile_loadd(int index, const void* base, std::int64_t stride) {
  amx_emulation::Tile& tile = amx_emulation::get_tile(index);
  for (int row = 0; row < tile.height; ++row)
    std::memcpy(tile.bytes[row], static_cast<const char*>(base) + (row * stride), tile.row_bytes);
}

inline void _tile_stream_loadd(int index, const void* base, std::int64_t stride) {
  _tile_loadd(index, base, stride);
}

inline void _tile_stored(int index, void* base, std::int64_t stride) {
  const amx_emulation::Tile& tile = amx_emulation::get_tile(index);
  for (int row = 0; row < tile.height; ++row)
    std::memcpy(static_cast<char*>(base) + (row * stride), tile.bytes[row], tile.row_bytes);
}

inline void _tile_dpbsud(int result_index, int signed_index, int unsigned_index) {
  amx_emulation::Tile& result = amx_emulation::get_tile(result_index);
  const amx_emulation::Tile& left = amx_emulation::get_tile(signed_index);
  const amx_emulation::Tile& right = amx_emulation::get_tile(unsigned_index);
  for (int row = 0; row < result.height; ++row) {
    for (int offset = 0; offset < result.row_bytes; offset += 4) {
      std::int32_t total = 0;
      std::memcpy(&total, &result.bytes[row][offset], 4);
      for (int k = 0; k < left.row_bytes; ++k)
        total +=
            static_cast<std::int8_t>(left.bytes[row][k]) * right.bytes[k / 4][offset + (k % 4)];
      std::memcpy(&result.bytes[row][offset], &total, 4);
    }
  }
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
