// A bounded summary of the rows: a sample of them, grouped around prototype vectors.
//
// The units do not serve as prototypes: the neighborhood pulls them into the empty space between
// clusters, and a small map has too few to follow a thin cluster.
#pragma once

#include "clustering/vector_set.hpp"

namespace somite::detail {

/// A row of the sample.
struct SampledRow {
  Index unit;
  Index prototype;
  double weight;
};

struct Prototypes {
  VectorSet vectors;  ///< Each has rows. Their weights are scaled to a mean of 1.
  Labels row_counts;
  std::vector<double> radii;  ///< The mean length from each prototype to its rows.
  std::vector<SampledRow> rows;
  double row_weight = 1;  ///< That of one sampled row, or 1 if all rows fit in the prototypes.
};

/// Small data gets one prototype per distinct row.
Prototypes build_prototypes(const MapView& map, const Selection& rows, Executor& executor);

}  // namespace somite::detail
