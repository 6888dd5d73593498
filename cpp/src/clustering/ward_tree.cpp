#include "clustering/ward_tree.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <tuple>

namespace somite::detail {

namespace {

/// Gives each unit whose region is -1 the region with the shortest path of adjacent units to it.
void extend_regions(const MapView& map, Labels& unit_regions) {
  using Path = std::tuple<double, Index, Index>;  // Length, last unit and region.
  std::priority_queue<Path, std::vector<Path>, std::greater<>> paths;
  const PreparedCodebook& units = map.codebook;
  const auto extend_path = [&](double length, Index unit) {
    for (const Index next : map.model.grid.neighbors(unit)) {
      if (unit_regions[next] >= 0) continue;
      const double step = units.finalize_distance(
          units.compute_reduced_distance(units.block(), unit, units.columns(), next),
          units.columns());
      paths.emplace(length + step, next, unit_regions[unit]);
    }
  };
  for (Index unit = 0; unit < units.count(); ++unit) {
    if (unit_regions[unit] >= 0) extend_path(0, unit);
  }
  while (!paths.empty()) {
    const auto [length, unit, region] = paths.top();
    paths.pop();
    if (unit_regions[unit] >= 0) continue;
    unit_regions[unit] = region;
    extend_path(length, unit);
  }
}

}  // namespace

WardTree::WardTree(const MapView& map, std::span<const double> unit_weights)
    : centroids_(map.codebook.space()), unit_regions_(unit_weights.size(), -1) {
  for (Index unit = 0; unit < std::ssize(unit_weights); ++unit) {
    if (unit_weights[unit] == 0) continue;
    unit_regions_[unit] = region_count_++;
    centroids_.append(map.codebook.block(), unit, unit_weights[unit]);
  }
  owners_ = create_singletons(region_count_);
  extend_regions(map, unit_regions_);
  std::vector<IndexPair> pairs;
  for (Index unit = 0; unit < std::ssize(unit_weights); ++unit) {
    for (const Index next : map.model.grid.neighbors(unit)) {
      if (next > unit) pairs.emplace_back(unit_regions_[unit], unit_regions_[next]);
    }
  }
  add_borders(std::move(pairs));
}

void WardTree::add_borders(std::vector<IndexPair> pairs) {
  std::erase_if(pairs, [](const IndexPair& pair) { return pair.first == pair.second; });
  for (auto& [a, b] : pairs) {
    if (a > b) std::swap(a, b);
  }
  std::ranges::sort(pairs);
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  const std::vector<double> lengths = centroids_.compute_lengths(pairs);
  for (Index i = 0; i < std::ssize(pairs); ++i) {
    const double a = centroids_.weights[pairs[i].first];
    const double b = centroids_.weights[pairs[i].second];
    borders_.push_back({pairs[i], lengths[i] * std::sqrt(a / (a + b) * b)});
  }
}

void WardTree::merge_down_to(Index target_count, Executor& executor) {
  while (region_count_ > target_count) {
    // The first merges of a large map are local, so many can be made in one step.
    const Index excess_count = region_count_ - std::max(target_count, exact_region_count);
    merge_cheapest(std::max<Index>(excess_count / 4, 1));
    executor.poll();
  }
}

void WardTree::merge_cheapest(Index candidate_count) {
  Labels order = create_singletons(std::ssize(borders_));
  std::ranges::partial_sort(order, order.begin() + candidate_count, {},
                            [&](Index i) { return std::pair(borders_[i].cost, i); });
  Labels targets = create_singletons(std::ssize(owners_));
  std::vector<bool> is_merged(owners_.size());
  for (const Index i : std::span(order).first(candidate_count)) {
    const auto [target, source] = borders_[i].regions;
    if (is_merged[target] || is_merged[source]) continue;
    is_merged[target] = is_merged[source] = true;
    centroids_.merge(target, source);
    targets[source] = target;
    --region_count_;
  }
  owners_ = compose_labels(targets, owners_);

  const auto is_stale = [&](const Border& border) {
    return is_merged[border.regions.first] || is_merged[border.regions.second];
  };
  std::vector<IndexPair> pairs;
  for (const Border& border : borders_) {
    if (is_stale(border))
      pairs.emplace_back(targets[border.regions.first], targets[border.regions.second]);
  }
  std::erase_if(borders_, is_stale);
  add_borders(std::move(pairs));
}

Labels WardTree::get_regions() const {
  Labels regions = create_singletons(std::ssize(owners_));
  std::erase_if(regions, [&](Index region) { return owners_[region] != region; });
  return regions;
}

Labels WardTree::get_region_clusters() const {
  std::vector<double> weights;
  for (const Index region : get_regions()) weights.push_back(centroids_.weights[region]);
  return rank_labels(compact_labels(owners_), weights);
}

}  // namespace somite::detail
