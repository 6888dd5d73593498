// The arguments of the kernels that search a box tree.
//
// Rows and nodes consist of 32-bit words. A word is one float32 coordinate or, if they are
// quantized, two 16-bit coordinates. The quantized coordinates of units are not negative, and a
// missing value is -32768, so its saturated difference from any unit is -32768 too. The row's
// offsets cancel those terms, which makes missing values free.
#pragma once

#include <cstdint>

#include "kernels/kernels.hpp"

namespace somite::detail {

/// After each chunk of this many words, a scan drops the rows that already exceed their limit.
constexpr Index node_chunk_size = 64;

/// Compares rows with the `group_size` children of a node. A row is a hit if one of its scores is
/// at most its limit.
struct NodeScan {
  Reduction reduction{};
  bool is_leaf = false;
  bool has_missing = false;  ///< Float32 rows may contain NaN, whose terms are omitted.
  /// A scan from a later word than 0 adds to the scores of the `row_count` hits of the one before.
  Index first_word = 0, end_word = 0;
  float l1_weight = 1;  ///< Multiplies a float32 sum of `Reduction::l1`.
  /// A leaf's units as `[word][child]`, or else boxes as `[word][low or high][child]`.
  const float* children = nullptr;
  Index child_count = 0;
  const float* values = nullptr;  ///< `[row][word]`; a quantized row ends with an offset per chunk.
  Index row_stride = 0;
  const float* limits = nullptr;  ///< `[row]`
  const std::int32_t* rows = nullptr;
  Index row_count = 0;
  // The results, with capacity for `row_count + 1` hits:
  std::int32_t* hit_rows = nullptr;
  float* hit_scores = nullptr;  ///< `[hit][child]`
  float* hit_minima = nullptr;  ///< Only of a leaf.
  /// A bit for each child that `mark_children` selects. It is padded with `max_lanes` elements.
  std::int32_t* hit_masks = nullptr;
};

/// A coordinate `x` is quantized as `round(x * factor) + origin`.
struct NodeQuantization {
  /// Bounds the magnitude of a unit's `x * factor`.
  static constexpr std::int32_t origin = 5000;
  /// With these limits for a row and a unit, differences fit 16 bits and squared distances 31.
  static constexpr float max_row_value = 27000, max_unit_norm = 9000, max_row_norm = 36000;

  Reduction reduction{};
  Index columns = 0;
  float factor = 0;
};

}  // namespace somite::detail
