// Finds, stores and serves the clusters of a map's units.
#include <algorithm>
#include <somite/som.hpp>
#include <stdexcept>

#include "api/fitted.hpp"
#include "api/sources.hpp"
#include "base/errors.hpp"
#include "clustering/consensus_method.hpp"
#include "clustering/graph_method.hpp"
#include "clustering/ward_method.hpp"

namespace somite {

namespace {

using detail::Executor;
using detail::Index;
using detail::Model;
using detail::throw_invalid_argument;

detail::MapView get_map_view(const detail::Fitted& map, const Options& options) {
  return {map.model, options, map.codebook(), map.search_state->backend};
}

void check_cluster_count(std::optional<std::int64_t> n_clusters, const Grid& grid) {
  if (n_clusters && *n_clusters < 1)
    throw_invalid_argument("n_clusters must be at least 1, but is ", *n_clusters);
  if (n_clusters && *n_clusters > grid.units()) {
    throw_invalid_argument("n_clusters is ", *n_clusters, ", but the map has only ", grid.units(),
                           " units");
  }
}

const detail::Clusters& get_clusters(const Model& model) {
  if (!model.clusters) throw std::logic_error("this map has no clusters; call fit_clusters first");
  return *model.clusters;
}

}  // namespace

template <class Data>
SOM& SOM::fit_clusters_to(const Data& data, const ClusterOptions& cluster_options,
                          const Control& control) {
  const auto& [n_clusters, method, names] = cluster_options;
  check_cluster_count(n_clusters, grid());
  if (n_clusters && !names.empty()) detail::check_cluster_names(names, *n_clusters);
  Executor executor = detail::create_executor(options(), control);
  const detail::Source source =
      detail::create_source(data, options(), executor, [&](const Model&) { return *this; });
  detail::check_columns(*source.resident_rows().rows, columns());

  // The hits count all rows, so the clusters' order is exact and none is empty.
  Sums sums;
  executor.begin_stage(0, 0.7);
  source.accumulate_all(model(), state().get_backend(options()), sums);
  const std::vector<double> hits = sums.weights;
  const Index winner_count = std::ssize(hits) - std::ranges::count(hits, 0.0);
  if (winner_count == 0) throw_invalid_argument("no row has a value in a column that the map uses");
  if (n_clusters && *n_clusters > winner_count) {
    throw_invalid_argument("n_clusters is ", *n_clusters, ", but only ", winner_count,
                           " of the map's units win a row, and each cluster needs one");
  }

  executor.begin_stage(0.7, 1);
  if (method == ClusterMethod::consensus) {
    // At this radius each unit becomes the mean of its own rows, as at the end of FlowSOM's
    // training. The neighborhood would otherwise blend a rare group's unit with those around it.
    const SOM means = SOM(*this).update(sums, 1e-3, control);
    return set_clusters(detail::cluster_by_consensus(get_map_view(means.state(), options()), hits,
                                                     n_clusters, executor),
                        names);
  }
  sums = {};
  const detail::MapView map = get_map_view(state(), options());
  return set_clusters(
      method == ClusterMethod::ward
          ? detail::cluster_by_ward(map, hits, {}, n_clusters, executor)
          : detail::cluster_by_graph(map, source.resident_rows(), hits, n_clusters, executor),
      names);
}

SOM& SOM::fit_clusters(const Rows& rows, const ClusterOptions& cluster_options,
                       const Control& control) {
  detail::check_columns(rows, columns());
  return fit_clusters_to(rows, cluster_options, control);
}

SOM& SOM::fit_clusters(const Chunks& chunks, const ClusterOptions& cluster_options,
                       const Control& control) {
  return fit_clusters_to(chunks, cluster_options, control);
}

SOM& SOM::fit_clusters(const Cluster& remote_rows, const ClusterOptions& cluster_options,
                       const Control& control) {
  return fit_clusters_to(remote_rows, cluster_options, control);
}

SOM& SOM::set_clusters(std::vector<std::int64_t> unit_clusters, std::vector<std::string> names) {
  Model updated = model();
  const Index cluster_count = detail::count_clusters(unit_clusters, updated.grid);
  if (names.empty()) {
    for (Index cluster = 0; cluster < cluster_count; ++cluster)
      names.push_back(std::to_string(cluster));
  }
  detail::check_cluster_names(names, cluster_count);
  updated.clusters = std::make_shared<const detail::Clusters>(
      detail::Clusters{std::move(unit_clusters), std::move(names)});
  fitted_ = std::make_shared<const detail::Fitted>(std::move(updated), state().search_state);
  return *this;
}

SOM& SOM::set_cluster_names(std::vector<std::string> names) {
  detail::check_cluster_names(names, std::ssize(cluster_names()));
  return set_clusters(get_clusters(model()).unit_clusters, std::move(names));
}

bool SOM::has_clusters() const { return fitted() && model().clusters != nullptr; }

std::span<const std::int64_t> SOM::unit_clusters() const {
  return get_clusters(model()).unit_clusters;
}

const std::vector<std::string>& SOM::cluster_names() const { return get_clusters(model()).names; }

void SOM::predict_cluster(const Rows& rows, std::span<std::int64_t> clusters,
                          const Control& control) const {
  const std::span<const std::int64_t> labels = unit_clusters();
  predict(rows, clusters, control);
  for (std::int64_t& value : clusters) value = value < 0 ? -1 : labels[value];
}

std::vector<std::int64_t> SOM::predict_cluster(const Rows& rows) const {
  std::vector<std::int64_t> clusters(std::max<Index>(rows.rows, 0));
  predict_cluster(rows, clusters);
  return clusters;
}

std::vector<std::int64_t> SOM::cluster(std::optional<std::int64_t> n_clusters,
                                       const Control& control) const {
  check_cluster_count(n_clusters, grid());
  if (has_clusters() && (!n_clusters || *n_clusters == std::ssize(cluster_names())))
    return model().clusters->unit_clusters;
  Executor executor = detail::create_executor(options(), control);
  const std::vector<double> weights = unit_weights();
  return detail::cluster_by_ward(get_map_view(state(), options()), weights,
                                 weights.empty() ? umatrix() : std::vector<double>(), n_clusters,
                                 executor);
}

std::vector<WardCut> SOM::ward_cuts(const Control& control) const {
  Executor executor = detail::create_executor(options(), control);
  const std::vector<double> weights = unit_weights();
  return detail::compute_ward_cuts(get_map_view(state(), options()), weights,
                                   weights.empty() ? umatrix() : std::vector<double>(), executor);
}

}  // namespace somite
