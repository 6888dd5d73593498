// The single list of the options, and of the names of each enum's values. The model file, the
// Python bindings and the command line's choices are derived from it.
#pragma once

#include <array>
#include <somite/clusters.hpp>
#include <somite/options.hpp>
#include <string_view>

namespace somite::detail {

/// Calls `visit(name, field)` for each field of `options` but `start`, `device`, `layers` and
/// `metric_function`, in Python's order.
void visit_option_fields(auto& options, const auto& visit) {
  visit("shape", options.shape);
  visit("grid", options.grid);
  visit("toroidal", options.toroidal);
  visit("algorithm", options.algorithm);
  visit("epochs", options.epochs);
  visit("steps", options.steps);
  visit("sigma", options.sigma);
  visit("learning_rate", options.learning_rate);
  visit("decay", options.decay);
  visit("time_constant", options.time_constant);
  visit("neighborhood", options.neighborhood);
  visit("cutoff", options.cutoff);
  visit("order", options.order);
  visit("subsample", options.subsample);
  visit("metric", options.metric);
  visit("scale", options.scale);
  visit("feature_weight", options.feature_weight);
  visit("init", options.init);
  visit("random_state", options.random_state);
  visit("n_threads", options.n_threads);
  visit("dtw_window", options.dtw_window);
}

/// The option's name, and then the names of the values in the enum's order.
template <class Enum>
inline constexpr auto enum_names = nullptr;
template <>
inline constexpr auto enum_names<GridKind> =
    std::to_array<std::string_view>({"grid", "rect", "hex"});
template <>
inline constexpr auto enum_names<Algorithm> =
    std::to_array<std::string_view>({"algorithm", "batch", "online"});
template <>
inline constexpr auto enum_names<Decay> =
    std::to_array<std::string_view>({"decay", "exponential", "linear", "inverse"});
template <>
inline constexpr auto enum_names<Neighborhood> = std::to_array<std::string_view>(
    {"neighborhood", "gaussian", "bubble", "triangle", "epanechnikov"});
template <>
inline constexpr auto enum_names<Order> =
    std::to_array<std::string_view>({"order", "shuffle", "random", "given"});
template <>
inline constexpr auto enum_names<Metric> =
    std::to_array<std::string_view>({"metric", "euclidean", "cosine", "correlation", "manhattan",
                                     "chebyshev", "tanimoto", "dtw", "callable"});
template <>
inline constexpr auto enum_names<Scale> =
    std::to_array<std::string_view>({"scale", "none", "standard", "range"});
template <>
inline constexpr auto enum_names<Init> =
    std::to_array<std::string_view>({"init", "pca", "random", "sample", "given"});
template <>
inline constexpr auto enum_names<ClusterMethod> =
    std::to_array<std::string_view>({"method", "graph", "ward", "consensus"});

}  // namespace somite::detail
