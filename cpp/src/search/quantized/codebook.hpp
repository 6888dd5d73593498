// The codebook quantized to 16 bits: one level of all its columns, and one for each projection.
//
// Quantization divides a distant unit w by a step above 1, which gives a point v whose norm is at
// least the transform's radius R. For a row x, moving from v out to w increases the distance unless
// x.v > |v|^2, and then v's true score is below -R^2. Rows longer than 4R are out of range, so for
// up to 2^16 columns a score's error is below R^2 / 2. Hence if a row's limit is above -R^2 / 2,
// excluding v proves that w is excluded too.
#pragma once

#include <algorithm>
#include <vector>

#include "search/plan.hpp"
#include "search/quantized/embedding.hpp"

namespace somite::detail {

struct QuantizedCodebook : Embedding {
  using Embedding::Embedding;

  /// Returns whether a search is inconclusive because of the distant units. `get_candidates()`
  /// returns units. A projection's limit comes from true distances, so no candidate can distort it.
  [[nodiscard]] bool needs_distant_units(float limit, const auto& get_candidates) const {
    if (!transform->has_distant_units()) return false;
    return !(limit > -0.5F * transform->radius() * transform->radius()) ||
           (axis_count == 0 && std::ranges::any_of(get_candidates(), [&](Index unit) {
              return transform->is_distant(unit);
            }));
  }

  struct Storage {
    Buffer<std::int32_t> pairs, offsets;
    Buffer<float> norms;
  };
  bool has_fallback = true;  ///< Otherwise the level reranks any number of candidates.
  Storage units, centers;
  std::vector<float> tile_radii, tile_distances;
  const std::int32_t* unit_order = nullptr;  ///< The unit of each point, the same on every level.
};

class QuantizedCodebookSet {
 public:
  QuantizedCodebookSet(const PreparedCodebook& codebook, const AffineTransform& transform,
                       QuantizedLayout layout, bool omits_full_level, Executor& executor);
  QuantizedCodebookSet(const QuantizedCodebookSet&) = delete;
  QuantizedCodebookSet& operator=(const QuantizedCodebookSet&) = delete;

  /// Returns the projection with `axis_count` axes if there is one, else the last level, which has
  /// all columns unless that is omitted.
  [[nodiscard]] const QuantizedCodebook& get_level(Index axis_count) const {
    if (axis_count == 0) return levels_.back();
    return *std::ranges::find(levels_.begin(), levels_.end() - 1, axis_count,
                              &Embedding::axis_count);
  }

 private:
  Axes axes_;
  std::vector<QuantizedCodebook> levels_;
  std::vector<std::int32_t> unit_order_;
};

}  // namespace somite::detail
