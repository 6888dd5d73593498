// The clusters that a model stores.
#pragma once

#include <cstdint>
#include <somite/grid.hpp>
#include <span>
#include <string>
#include <vector>

namespace somite::detail {

struct Clusters {
  std::vector<std::int64_t> unit_clusters{};
  std::vector<std::string> names{};  ///< One per cluster.
};

/// Returns the number of clusters. Throws unless there is one index per unit, and the indices are
/// consecutive from 0.
std::int64_t count_clusters(std::span<const std::int64_t> unit_clusters, const Grid& grid);

/// Throws unless there is one name per cluster.
void check_cluster_names(const std::vector<std::string>& names, std::int64_t cluster_count);

}  // namespace somite::detail
