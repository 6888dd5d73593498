#include "clustering/unit_vote.hpp"

#include <algorithm>
#include <functional>
#include <map>

namespace somite::detail {

namespace {

struct Vote {
  Index unit;
  Index cluster;
  double fraction;  ///< Of the weight of the unit's sampled rows.
};

/// Returns the votes by descending fraction.
std::vector<Vote> count_votes(const Prototypes& prototypes, const Labels& prototype_clusters,
                              Index unit_count) {
  std::map<IndexPair, double> weights;
  std::vector<double> unit_weights(unit_count);
  for (const SampledRow& row : prototypes.rows) {
    weights[{row.unit, prototype_clusters[row.prototype]}] += row.weight;
    unit_weights[row.unit] += row.weight;
  }
  std::vector<Vote> votes;
  votes.reserve(weights.size());
  for (const auto& [key, weight] : weights)
    votes.push_back({key.first, key.second, weight / unit_weights[key.first]});
  std::ranges::stable_sort(votes, std::greater(), &Vote::fraction);
  return votes;
}

/// Gives each cluster that lost every vote a unit with hits, from a cluster that has several: the
/// unit where it has the highest vote or, failing that, any.
void fill_empty_clusters(Labels& unit_clusters, const std::vector<Vote>& votes,
                         std::span<const double> hits, Index cluster_count) {
  Labels sizes(cluster_count);
  for (Index unit = 0; unit < std::ssize(hits); ++unit)
    sizes[unit_clusters[unit]] += static_cast<Index>(hits[unit] > 0);
  const auto offer_unit = [&](Index unit, Index cluster) {
    if (sizes[cluster] > 0 || hits[unit] == 0 || sizes[unit_clusters[unit]] < 2) return;
    --sizes[std::exchange(unit_clusters[unit], cluster)];
    sizes[cluster] = 1;
  };
  for (const Vote& vote : votes) offer_unit(vote.unit, vote.cluster);
  for (Index cluster = 0, unit = 0; cluster < cluster_count; ++cluster) {
    while (sizes[cluster] == 0 && unit < std::ssize(hits)) offer_unit(unit++, cluster);
  }
}

}  // namespace

void fill_unlabeled_units(const MapView& map, Labels& unit_clusters, Executor& executor) {
  VectorSet labeled(map.codebook.space());
  Labels labels;
  RowSample unlabeled;
  for (Index unit = 0; unit < map.codebook.count(); ++unit) {
    if (unit_clusters[unit] < 0) {
      unlabeled.rows.push_back(unit);
    } else {
      labeled.append(map.codebook.block(), unit, 1);
      labels.push_back(unit_clusters[unit]);
    }
  }
  if (unlabeled.rows.empty()) return;
  const Rows units = get_rows_view(*map.model.codebook, map.model.columns);
  const Neighbors nearest = find_neighbors(*labeled.build_backend(map, executor),
                                           unlabeled.select_from(Selection(units)), 1, executor);
  for (Index i = 0; i < std::ssize(unlabeled.rows); ++i)
    unit_clusters[unlabeled.rows[i]] = labels[nearest.indices[i]];
}

Labels assign_units(const MapView& map, const Prototypes& prototypes,
                    const Labels& prototype_clusters, std::span<const double> hits,
                    std::optional<Index> cluster_count, Executor& executor) {
  const std::vector<Vote> votes = count_votes(prototypes, prototype_clusters, std::ssize(hits));
  Labels unit_clusters(hits.size(), -1);
  for (const Vote& vote : votes) {
    if (unit_clusters[vote.unit] < 0) unit_clusters[vote.unit] = vote.cluster;
  }
  fill_unlabeled_units(map, unit_clusters, executor);
  if (cluster_count) fill_empty_clusters(unit_clusters, votes, hits, *cluster_count);
  // Numbering by first unit makes the order of equally heavy clusters independent of the rows'
  // order.
  Labels first_units(count_labels(unit_clusters));
  for (Index unit = std::ssize(hits) - 1; unit >= 0; --unit)
    first_units[unit_clusters[unit]] = unit;
  unit_clusters = compact_labels(compose_labels(first_units, unit_clusters));
  return rank_labels(unit_clusters, sum_by_label(unit_clusters, hits));
}

}  // namespace somite::detail
