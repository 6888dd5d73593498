#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace somite::detail {

/// Extends `crc`, which starts at 0, over `bytes`. The same function as zlib's `crc32`.
std::uint32_t crc32(std::uint32_t crc, std::span<const std::byte> bytes);

}  // namespace somite::detail
