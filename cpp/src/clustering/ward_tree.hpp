// Ward's agglomeration of a map's units, in which only regions that are adjacent may merge.
#pragma once

#include "clustering/vector_set.hpp"

namespace somite::detail {

class WardTree {
 public:
  /// With at most this many regions, the single cheapest pair merges at each step.
  static constexpr Index exact_region_count = 256;

  /// Starts with one region per unit of positive weight. Every other unit joins the region that
  /// is nearest along the grid.
  WardTree(const MapView& map, std::span<const double> unit_weights);

  void merge_down_to(Index target_count, Executor& executor);

  /// Returns the regions that remain, in ascending order. They index `centroids()`.
  [[nodiscard]] Labels get_regions() const;
  [[nodiscard]] const VectorSet& centroids() const { return centroids_; }
  /// Returns the cluster of each initial region, numbered by descending weight.
  [[nodiscard]] Labels get_region_clusters() const;
  [[nodiscard]] Labels get_unit_clusters() const {
    return compose_labels(get_region_clusters(), unit_regions_);
  }

 private:
  struct Border {
    IndexPair regions;
    double cost;  ///< The square root of the increase in the sum of squares if they merge.
  };

  void add_borders(std::vector<IndexPair> pairs);
  /// Merges the disjoint pairs among the `candidate_count` cheapest borders.
  void merge_cheapest(Index candidate_count);

  VectorSet centroids_;
  Labels unit_regions_;  ///< Each unit's initial region.
  Labels owners_;        ///< For each initial region, the region that now contains it.
  Index region_count_ = 0;
  std::vector<Border> borders_;
};

}  // namespace somite::detail
