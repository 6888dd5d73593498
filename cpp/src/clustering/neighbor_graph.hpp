// The weighted graph that links each prototype to its nearest prototypes.
//
// An edge has weights at two scales. The wide scale averages enough prototypes to measure density.
// The local scale is narrow enough to follow a thin cluster that runs close to another.
#pragma once

#include "clustering/prototypes.hpp"

namespace somite::detail {

/// The weights of an edge, or their sums over a cut.
struct Link {
  Link& operator+=(const Link& other) {
    local += other.local;
    wide += other.wide;
    flux += other.flux;
    return *this;
  }

  double local = 0;
  double wide = 0;
  /// `wide` divided by the edge's length. Over a cut, this is proportional to the density times the
  /// cut's area in any dimension.
  double flux = 0;
};

struct Edge {
  Index target;
  Link link;
};

struct NeighborGraph {
  [[nodiscard]] Index size() const { return std::ssize(weights); }

  std::vector<double> weights;           ///< Those of the prototypes.
  std::vector<std::vector<Edge>> edges;  ///< By prototype. Each edge is listed at both ends.
  double row_weight = 1;                 ///< See `Prototypes`.
  double dimension = 1;                  ///< The data's intrinsic dimension.
};

/// A group of fewer rows is treated as outliers, however isolated it is.
constexpr Index min_isolated_row_count = 12;

NeighborGraph build_neighbor_graph(const MapView& map, const Prototypes& prototypes,
                                   Executor& executor);

}  // namespace somite::detail
