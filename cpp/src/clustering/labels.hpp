// A partition of items, such as units or prototypes, as one label per item.
#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"

namespace somite::detail {

using Labels = std::vector<Index>;

/// Returns the largest label plus one.
Index count_labels(const Labels& labels);

/// Returns `0 .. count - 1`: each item is its own part.
Labels create_singletons(Index count);

/// Returns `outer[inner[i]]` for each item `i`.
Labels compose_labels(const Labels& outer, const Labels& inner);

/// Renumbers the labels that occur from 0, in the same order.
Labels compact_labels(const Labels& labels);

/// Returns the total weight of each label's items.
std::vector<double> sum_by_label(const Labels& labels, std::span<const double> weights);

/// Renumbers the labels by descending `label_weights`. Equal weights keep their order.
Labels rank_labels(const Labels& labels, std::span<const double> label_weights);

}  // namespace somite::detail
