#include "serialization/crc32.hpp"

#include <array>

namespace somite::detail {
namespace {

constexpr std::size_t stride = 16;

// tables[n][b] is the remainder of the byte b followed by n zero bytes. The code is linear, so a
// stride of bytes uses independent lookups instead of a dependency chain.
constexpr auto tables = [] {
  constexpr std::uint32_t polynomial = 0xEDB88320;
  std::array<std::array<std::uint32_t, 256>, stride> result{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t remainder = byte;
    for (auto& table : result) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ (remainder & 1) * polynomial;
      table[byte] = remainder;
    }
  }
  return result;
}();

}  // namespace

std::uint32_t crc32(std::uint32_t crc, std::span<const std::byte> bytes) {
  crc = ~crc;
  for (; bytes.size() >= stride; bytes = bytes.subspan(stride)) {
    std::uint32_t next = 0;
    for (std::size_t i = 0; i < stride; ++i) {
      const std::uint32_t crc_byte = i < 4 ? (crc >> (8 * i)) & 0xFF : 0;
      next ^= tables[stride - 1 - i][std::to_integer<std::uint32_t>(bytes[i]) ^ crc_byte];
    }
    crc = next;
  }
  for (const std::byte byte : bytes) {
    crc = (crc >> 8) ^ tables[0][(std::to_integer<std::uint32_t>(byte) ^ crc) & 0xFF];
  }
  return ~crc;
}

}  // namespace somite::detail
