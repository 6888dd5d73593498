#include "clustering/labels.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace somite::detail {

Index count_labels(const Labels& labels) { return std::ranges::max(labels) + 1; }

Labels create_singletons(Index count) {
  Labels labels(count);
  std::iota(labels.begin(), labels.end(), 0);
  return labels;
}

Labels compose_labels(const Labels& outer, const Labels& inner) {
  Labels labels = inner;
  for (Index& label : labels) label = outer[label];
  return labels;
}

Labels compact_labels(const Labels& labels) {
  Labels new_labels(count_labels(labels));
  for (const Index label : labels) new_labels[label] = 1;
  std::exclusive_scan(new_labels.begin(), new_labels.end(), new_labels.begin(), Index{0});
  return compose_labels(new_labels, labels);
}

std::vector<double> sum_by_label(const Labels& labels, std::span<const double> weights) {
  std::vector<double> totals(count_labels(labels));
  for (Index i = 0; i < std::ssize(labels); ++i) totals[labels[i]] += weights[i];
  return totals;
}

Labels rank_labels(const Labels& labels, std::span<const double> label_weights) {
  Labels order = create_singletons(std::ssize(label_weights));
  std::ranges::stable_sort(order, std::greater(),
                           [&](Index label) { return label_weights[label]; });
  Labels ranks(order.size());
  for (Index rank = 0; rank < std::ssize(order); ++rank) ranks[order[rank]] = rank;
  return compose_labels(ranks, labels);
}

}  // namespace somite::detail
