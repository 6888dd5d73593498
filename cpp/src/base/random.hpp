// Counter-based random numbers. The n-th depends only on the seed and n, so results do not depend
// on threads, chunks or resuming.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/buffer.hpp"

namespace somite::detail {

/// SplitMix64's finalizer: a bijection with full avalanche.
constexpr std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

/// Selects an independent stream of one seed. Only append values: they determine the streams.
enum class Purpose : std::uint8_t { start, axes, pool, candidates, epoch, order, clusters };

class Random {
 public:
  Random(std::uint64_t seed, Purpose purpose, Index round = 0)
      : key_(mix_bits(mix_bits(mix_bits(seed) + static_cast<std::uint64_t>(purpose) + 1) +
                      static_cast<std::uint64_t>(round))) {}

  [[nodiscard]] constexpr std::uint64_t draw_bits(Index n) const {
    return mix_bits(key_ + ((static_cast<std::uint64_t>(n) + 1) * 0x9E3779B97F4A7C15U));
  }
  /// Returns the n-th uniform value in [0, 1).
  [[nodiscard]] constexpr double draw_uniform(Index n) const {
    return static_cast<double>(static_cast<Index>(draw_bits(n) >> 11U)) * 0x1p-53;
  }
  /// Returns the n-th uniform index in [0, count).
  [[nodiscard]] Index draw_index(Index n, Index count) const {
    return std::min(static_cast<Index>(draw_uniform(n) * static_cast<double>(count)), count - 1);
  }

  /// Returns element `n` of a random permutation of `0 .. count - 1`, in constant memory. A Feistel
  /// network permutes a rectangle of slightly more than `count` cells, with cycle walking.
  [[nodiscard]] Index permute_index(Index n, Index count) const {
    const Index width = static_cast<Index>(std::sqrt(static_cast<double>(count))) + 1;
    const Index height = ceil_div(count, width);
    const auto rotate_index = [&](Index index, Index size, Index counter) {
      index += static_cast<Index>(
          ((draw_bits(counter) >> 32U) * static_cast<std::uint64_t>(size)) >> 32U);
      return index - (size * static_cast<Index>(index >= size));
    };
    for (;;) {
      Index x = n % width;
      Index y = n / width;
      for (Index round = 0; round < 4; round += 2) {
        y = rotate_index(y, height, (4 * x) + round);
        x = rotate_index(x, width, (4 * y) + round + 1);
      }
      n = (y * width) + x;
      if (n < count) return n;
    }
  }

 private:
  std::uint64_t key_;
};

}  // namespace somite::detail
