// Transfers the clusters of the prototypes to the map's units.
#pragma once

#include <optional>

#include "clustering/prototypes.hpp"

namespace somite::detail {

/// Replaces each label -1 by the label of the nearest unit that has one.
void fill_unlabeled_units(const MapView& map, Labels& unit_clusters, Executor& executor);

/// Gives each unit the cluster of most of its sampled rows or, if it has none, that of the nearest
/// unit that has. Clusters are numbered by descending `hits`, and each has some. A `cluster_count`
/// is met exactly; it must not exceed the number of units with hits.
Labels assign_units(const MapView& map, const Prototypes& prototypes,
                    const Labels& prototype_clusters, std::span<const double> hits,
                    std::optional<Index> cluster_count, Executor& executor);

}  // namespace somite::detail
