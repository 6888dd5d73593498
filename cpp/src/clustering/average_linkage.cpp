#include "clustering/average_linkage.hpp"

#include <algorithm>

namespace somite::detail {

// The nearest-neighbor chain algorithm: follow nearest clusters until two are each other's nearest.
AverageLinkage::AverageLinkage(std::vector<float> distances, Index item_count) {
  Labels clusters = create_singletons(item_count);
  std::vector<double> sizes(item_count, 1);
  Labels chain;
  while (clusters.size() > 1) {
    if (chain.empty()) chain.push_back(clusters[0]);
    const Index last = chain.back();
    const float* const row = &distances[last * item_count];
    // A tie goes to the previous cluster, so the chain has no cycle.
    const Index previous = chain.size() > 1 ? chain[chain.size() - 2] : clusters[1];
    Index nearest = previous;
    float min_distance = row[nearest];
    for (const Index other : clusters) {
      if (row[other] < min_distance && other != last) min_distance = row[nearest = other];
    }
    if (chain.size() == 1 || nearest != previous) {
      chain.push_back(nearest);
      continue;
    }
    chain.resize(chain.size() - 2);
    const auto [target, source] = std::minmax(last, nearest);
    merges_.push_back({target, source, min_distance});
    std::erase(clusters, source);
    sizes[target] += sizes[source];
    const double fraction = sizes[source] / sizes[target];
    for (const Index other : clusters) {
      float& mean = distances[(target * item_count) + other];
      mean += static_cast<float>(fraction * (distances[(source * item_count) + other] - mean));
      distances[(other * item_count) + target] = mean;
    }
  }
  std::ranges::stable_sort(merges_, {}, &Merge::distance);
}

Labels AverageLinkage::cut_tree(Index cluster_count) const {
  Labels owners = create_singletons(std::ssize(merges_) + 1);
  for (Index i = 0; i < std::ssize(owners) - cluster_count; ++i)
    owners[merges_[i].source] = merges_[i].target;
  for (Index& owner : owners) owner = owners[owner];
  return compact_labels(owners);
}

}  // namespace somite::detail
