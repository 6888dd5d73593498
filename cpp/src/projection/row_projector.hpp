// Continuous positions of rows on a map's grid, by EmbedSOM's projection (Kratochvil et al., 2019).
//
// Each pair of a row's nearest units gives the row's coordinate along the line between them. The
// position is the weighted least-squares fit to those coordinates. They follow from lengths alone,
// by the law of cosines, so every metric is supported.
#pragma once

#include <somite/grid.hpp>
#include <span>
#include <vector>

#include "metric/prepared_codebook.hpp"

namespace somite::detail {

/// The number of nearest units that are searched. The last only bounds the others' scores.
/// EmbedSOM's `2 + sqrt(units)` took 5 times as long on 20x20, for no higher mean trustworthiness.
constexpr Index max_projection_unit_count = 8;

/// For use by one thread.
class RowProjector {
 public:
  /// Both arguments must outlive this. `row_count` limits the size of the cache.
  RowProjector(const PreparedCodebook* codebook, const Grid* grid, Index row_count);

  /// Returns the position of a row with these nearest units, nearest first, and their distances.
  Position project_row(std::span<const Index> units, std::span<const double> distances);

 private:
  struct CachedLength {
    Index key = -1;
    double inverse_length = 0;
  };

  /// Returns one over the length between two units, or 0 if they coincide.
  double get_inverse_length(Index a, Index b);

  const PreparedCodebook& codebook_;
  const Grid& grid_;
  std::vector<CachedLength> cache_;  ///< Direct-mapped, since all pairs would take `units^2`.
};

}  // namespace somite::detail
