// The options and results of clustering a map's units.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace somite {

enum class ClusterMethod : std::uint8_t {
  graph,     ///< Clusters of any shape, separated by minima of the rows' density.
  ward,      ///< Connected regions of the grid, merged by Ward's criterion.
  consensus  ///< FlowSOM's metaclustering: average linkage on random subsets of the units.
};

struct ClusterOptions {
  /// At most the number of units that win a row. By default the method chooses it.
  std::optional<std::int64_t> n_clusters{};
  ClusterMethod method = ClusterMethod::graph;
  /// One name per cluster. The default names are "0", "1" and so on.
  std::vector<std::string> names{};
};

/// A partition of the grid into connected regions, by Ward's criterion.
struct WardCut {
  std::int64_t cluster_count = 0;
  std::vector<std::int64_t> unit_clusters{};  ///< Numbered by descending weight.
  double silhouette = 0;                      ///< An estimate of the rows' mean silhouette.
  bool is_best = false;                       ///< An automatic count chooses this cut.
};

}  // namespace somite
