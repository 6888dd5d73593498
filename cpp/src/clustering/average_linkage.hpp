// Hierarchical clustering in which the distance between two clusters is the mean over their items.
#pragma once

#include <vector>

#include "clustering/labels.hpp"

namespace somite::detail {

class AverageLinkage {
 public:
  AverageLinkage() = default;
  /// `distances` is the symmetric, finite matrix of `item_count` items. Takes `item_count^2` time.
  AverageLinkage(std::vector<float> distances, Index item_count);

  /// Returns each item's cluster. There are at most as many clusters as items.
  [[nodiscard]] Labels cut_tree(Index cluster_count) const;

 private:
  struct Merge {
    Index target;  ///< Lower than `source`.
    Index source;
    float distance;
  };
  std::vector<Merge> merges_;  ///< By ascending distance.
};

}  // namespace somite::detail
