#include "clustering/region_merging.hpp"

#include <algorithm>
#include <limits>
#include <optional>

#include "clustering/border_ratio.hpp"

namespace somite::detail {

namespace {

/// A border is tested only if its link is at least this fraction of the strongest of either region.
constexpr double min_link_fraction = 0.2;

struct RegionBorder {
  Link link;
  /// Computed only when the border is next to merge. Until then, `priority` is an estimate.
  bool has_ratio = false;
  double priority = 0;
};

class BorderTable {
 public:
  BorderTable(const NeighborGraph& graph, const Labels& regions)
      : size_(count_labels(regions)), borders_(size_ * size_) {
    for (Index i = 0; i < graph.size(); ++i) {
      for (const auto& [j, link] : graph.edges[i]) {
        if (regions[i] >= regions[j]) continue;
        RegionBorder& border = get(regions[i], regions[j]);
        border.link += link;
        border.priority = std::numeric_limits<double>::infinity();
      }
    }
  }

  RegionBorder& get(Index a, Index b) {
    return borders_[(std::min(a, b) * size_) + std::max(a, b)];
  }

  /// Returns the pair of regions with the highest priority above `threshold`.
  std::optional<IndexPair> find_next(double threshold) {
    std::vector<double> max_links(size_);
    for (Index a = 0; a < size_; ++a) {
      for (Index b = 0; b < size_; ++b) max_links[a] = std::max(max_links[a], get(a, b).link.local);
    }
    std::optional<IndexPair> next;
    for (Index a = 0; a < size_; ++a) {
      for (Index b = a + 1; b < size_; ++b) {
        const RegionBorder& border = get(a, b);
        if (border.priority > threshold &&
            border.link.local >= min_link_fraction * std::min(max_links[a], max_links[b])) {
          threshold = border.priority;
          next = {a, b};
        }
      }
    }
    return next;
  }

  /// Adds the borders of `b` to those of `a`, with an estimate of at least `min_priority`.
  void merge(Index a, Index b, double min_priority) {
    get(a, b) = {};
    for (Index other = 0; other < size_; ++other) {
      if (other == a || other == b) continue;
      RegionBorder& border = get(a, other);
      const RegionBorder removed = std::exchange(get(b, other), {});
      border.link += removed.link;
      border.has_ratio = false;
      if (border.link.wide > 0)
        border.priority = std::max({border.priority, removed.priority, min_priority});
    }
  }

 private:
  Index size_;
  std::vector<RegionBorder> borders_;
};

}  // namespace

Labels merge_regions(const NeighborGraph& graph, Labels regions, double threshold, Index min_count,
                     Executor& executor) {
  BorderTable borders(graph, regions);
  // An estimate exceeds every threshold, so each border is tested before the loop ends.
  const double min_estimate = 1.01 * get_ratio_threshold(graph);
  for (Index count = count_labels(regions); count > min_count; executor.poll()) {
    const std::optional<IndexPair> next = borders.find_next(threshold);
    if (!next) break;
    const auto [a, b] = *next;
    if (RegionBorder& border = borders.get(a, b); !border.has_ratio) {
      border.priority = compute_border_ratio(graph, regions, a, b);
      border.has_ratio = true;
      continue;
    }
    borders.merge(a, b, min_estimate);
    std::ranges::replace(regions, b, a);
    --count;
  }
  return compact_labels(regions);
}

}  // namespace somite::detail
