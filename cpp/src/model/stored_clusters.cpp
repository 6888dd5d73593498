#include "model/stored_clusters.hpp"

#include <set>

#include "base/errors.hpp"

namespace somite::detail {

std::int64_t count_clusters(std::span<const std::int64_t> unit_clusters, const Grid& grid) {
  if (std::ssize(unit_clusters) != grid.units()) {
    throw_invalid_argument("unit_clusters has ", unit_clusters.size(), " values, but the map has ",
                           grid.units(), " units");
  }
  const std::set<std::int64_t> indices(unit_clusters.begin(), unit_clusters.end());
  if (*indices.begin() != 0 || *indices.rbegin() != std::ssize(indices) - 1) {
    throw_invalid_argument("unit_clusters must be consecutive from 0, but has ", indices.size(),
                           " distinct values from ", *indices.begin(), " to ", *indices.rbegin());
  }
  return std::ssize(indices);
}

void check_cluster_names(const std::vector<std::string>& names, std::int64_t cluster_count) {
  if (std::ssize(names) != cluster_count) {
    throw_invalid_argument("names has length ", names.size(), ", but the number of clusters is ",
                           cluster_count);
  }
}

}  // namespace somite::detail
