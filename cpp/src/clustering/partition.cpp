#include "clustering/partition.hpp"

#include <algorithm>
#include <cmath>

namespace somite::detail {

namespace {

constexpr Index max_refinement_passes = 10;

/// Greedy agglomeration of weighted nodes. Each node caches its best partner, so a merge updates
/// only its neighbors.
class Agglomeration {
 public:
  explicit Agglomeration(std::vector<double> weights)
      : weights_(std::move(weights)),
        size_(std::ssize(weights_)),
        links_(size_ * size_),
        neighbors_(size_),
        owners_(create_singletons(size_)),
        partners_(size_),
        affinities_(size_) {}

  /// Adds to the link from `a` to `b`. The caller adds the same from `b` to `a`.
  void add_link(Index a, Index b, double link) {
    if (a == b || link == 0) return;
    if (links_[(a * size_) + b] == 0) neighbors_[a].push_back(b);
    links_[(a * size_) + b] += link;
  }

  /// Merges linked nodes down to `target_count`, and returns each node's label. The pair with the
  /// highest `link * (1 / weight_a + 1 / weight_b) / get_penalty(a, b)` merges first.
  /// `on_merge(a, b)` is called before `b` joins `a`.
  Labels run(Index target_count, const auto& get_penalty, const auto& on_merge) {
    const auto offer_partner = [&](Index a, Index b) {
      const double affinity =
          links_[(a * size_) + b] * ((1 / weights_[a]) + (1 / weights_[b])) / get_penalty(a, b);
      if (!(affinity > affinities_[a])) return;
      affinities_[a] = affinity;
      partners_[a] = b;
    };
    const auto find_partner = [&](Index a) {
      affinities_[a] = 0;
      std::erase_if(neighbors_[a], [&](Index b) { return owners_[b] != b; });
      for (const Index b : neighbors_[a]) offer_partner(a, b);
    };
    for (Index a = 0; a < size_; ++a) find_partner(a);
    for (Index count = size_; count > target_count; --count) {
      const Index a = std::ranges::max_element(affinities_) - affinities_.begin();
      if (affinities_[a] == 0) break;
      const Index b = partners_[a];
      on_merge(a, b);
      merge(a, b);
      find_partner(a);
      for (const Index other : neighbors_[a]) {
        if (partners_[other] == a || partners_[other] == b) {
          find_partner(other);
        } else {
          offer_partner(other, a);
        }
      }
    }
    return compact_labels(owners_);
  }

  [[nodiscard]] double get_weight(Index node) const { return weights_[node]; }

 private:
  void merge(Index a, Index b) {
    std::ranges::replace(owners_, b, a);
    weights_[a] += weights_[b];
    affinities_[b] = 0;
    for (const Index other : neighbors_[b]) {
      if (owners_[other] != other) continue;
      add_link(a, other, links_[(b * size_) + other]);
      add_link(other, a, links_[(b * size_) + other]);
    }
  }

  std::vector<double> weights_;
  Index size_;
  std::vector<double> links_;
  std::vector<Labels> neighbors_;
  Labels owners_;
  Labels partners_;
  std::vector<double> affinities_;
};

}  // namespace

Labels segment_graph(const NeighborGraph& graph, const Labels& groups, Index region_count) {
  Agglomeration nodes(graph.weights);
  for (Index i = 0; i < graph.size(); ++i) {
    for (const auto& [j, link] : graph.edges[i]) {
      // Dividing by the length makes dense parts merge first, so borders follow low density.
      if (groups[i] == groups[j]) nodes.add_link(i, j, link.local * (link.flux / link.wide));
    }
  }
  // Without a penalty on size, one region absorbs the others in high dimensions.
  return nodes.run(
      region_count,
      [&](Index a, Index b) { return std::sqrt(nodes.get_weight(a) + nodes.get_weight(b)); },
      [](Index, Index) {});
}

Labels agglomerate_regions(const NeighborGraph& graph, const VectorSet& prototypes,
                           const Labels& regions, const Labels& groups, Index cluster_count) {
  const Index size = count_labels(regions);
  if (size <= cluster_count) return regions;
  const VectorSet centroids = prototypes.compute_centroids(regions);
  Agglomeration nodes(centroids.weights);
  Labels region_groups(size);
  for (Index i = 0; i < graph.size(); ++i) {
    region_groups[regions[i]] = groups[i];
    for (const auto& [j, link] : graph.edges[i]) {
      if (groups[i] == groups[j]) nodes.add_link(regions[i], regions[j], link.local);
    }
  }
  // Regions without an edge merge last, in the order of their lengths and sizes.
  constexpr double min_link = 1e-6;
  for (Index a = 0; a < size; ++a) {
    for (Index b = 0; b < size; ++b) {
      if (region_groups[a] == region_groups[b]) nodes.add_link(a, b, min_link);
    }
  }

  std::vector<double> lengths = centroids.compute_length_matrix();
  const double max_length = std::ranges::max(lengths);
  for (double& length : lengths) length = max_length > 0 ? length / max_length : 0;
  const auto get_length = [&](Index a, Index b) {
    return std::max(lengths[(a * size) + b], 1e-12);
  };
  // The Lance-Williams update for centroids, which is exact for Euclidean lengths.
  const auto update_lengths = [&](Index a, Index b) {
    const double fraction = nodes.get_weight(b) / (nodes.get_weight(a) + nodes.get_weight(b));
    const double offset = fraction * (1 - fraction) * std::pow(get_length(a, b), 2);
    for (Index c = 0; c < size; ++c) {
      const double square =
          std::lerp(std::pow(get_length(a, c), 2), std::pow(get_length(b, c), 2), fraction) -
          offset;
      lengths[(a * size) + c] = lengths[(c * size) + a] = std::sqrt(std::max(square, 0.0));
    }
  };
  return compose_labels(nodes.run(cluster_count, get_length, update_lengths), regions);
}

Labels refine_partition(const NeighborGraph& graph, Labels labels) {
  // The objective is the sum over labels of `internal / volume`.
  const Index label_count = count_labels(labels);
  std::vector<double> degrees(graph.size());
  std::vector<double> internal(label_count);
  Labels sizes(label_count);
  for (Index i = 0; i < graph.size(); ++i) {
    sizes[labels[i]] += static_cast<Index>(!graph.edges[i].empty());
    for (const auto& [j, link] : graph.edges[i]) {
      degrees[i] += link.local;
      if (labels[i] == labels[j]) internal[labels[i]] += link.local;
    }
  }
  std::vector<double> volumes = sum_by_label(labels, degrees);
  const auto get_gain = [&](Index label, double link, double degree) {
    return ((internal[label] + (2 * link)) / (volumes[label] + degree)) -
           (internal[label] / volumes[label]);
  };
  std::vector<double> links(label_count);
  for (Index pass = 0, move_count = 1; pass < max_refinement_passes && move_count > 0; ++pass) {
    move_count = 0;
    for (Index i = 0; i < graph.size(); ++i) {
      const Index source = labels[i];
      if (sizes[source] <= 1) continue;
      std::ranges::fill(links, 0);
      for (const auto& [j, link] : graph.edges[i]) links[labels[j]] += link.local;
      double best_gain = -get_gain(source, -links[source], -degrees[i]);
      for (Index label = 0; label < label_count; ++label) {
        if (label == source || links[label] == 0) continue;
        if (const double gain = get_gain(label, links[label], degrees[i]); gain > best_gain) {
          best_gain = gain;
          labels[i] = label;
        }
      }
      if (labels[i] == source) continue;
      ++move_count;
      for (const auto& [label, sign] : {IndexPair(source, -1), IndexPair(labels[i], 1)}) {
        internal[label] += static_cast<double>(2 * sign) * links[label];
        volumes[label] += static_cast<double>(sign) * degrees[i];
        sizes[label] += sign;
      }
    }
  }
  return labels;
}

}  // namespace somite::detail
