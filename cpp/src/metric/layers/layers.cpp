#include "metric/layers/layers.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "base/errors.hpp"
#include "metric/layers/layer_batch.hpp"

namespace somite::detail {

namespace {

const MetricTraits layered_traits{.compute_distance = compute_packed_distance,
                                  .create_row_batch = create_layer_batch,
                                  .is_quadratic = true};

std::vector<Index> list_all_columns(Index count) {
  std::vector<Index> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

void add_layer(MetricSpace& space, Metric metric, std::span<const Index> columns, double factor) {
  MetricLayer layer{.traits = &get_metric_traits(metric), .factor = factor};
  for (const Index c : columns) {
    if (space.scale[c] == 0) continue;
    layer.columns.push_back(static_cast<std::int32_t>(c));
    layer.scale.push_back(space.scale[c]);
    if (!std::ranges::binary_search(space.ignored_columns, c))
      layer.counted_columns.push_back(layer.columns.back());
  }
  const Index length = std::ssize(layer.columns);
  layer.window =
      std::min(space.parameters.dtw_window.value_or(std::max<Index>(length / 10, 1)), length);
  space.warps = space.warps || layer.traits->panel_distance == PanelDistance::dtw;
  if (layer.traits->requires_nonnegative) {
    space.nonnegative_columns.insert(space.nonnegative_columns.end(), layer.columns.begin(),
                                     layer.columns.end());
  }
  space.layers.push_back(std::move(layer));
}

}  // namespace

void set_metric_parameters(MetricSpace& space, MetricParameters parameters) {
  space.parameters = std::move(parameters);
  const std::vector<Layer>& layers = space.parameters.layers;
  if (layers.empty()) {
    if (space.traits.create_row_batch == create_layer_batch)
      add_layer(space, space.metric, list_all_columns(space.columns()), 1);
    return;
  }
  space.traits = layered_traits;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    add_layer(space, layers[i].metric, layers[i].columns,
              layers[i].weight / space.parameters.normalizers[i]);
  }
  if (!std::ranges::all_of(layers, [](const Layer& l) { return l.metric == Metric::euclidean; }))
    return;
  // For a complete row these layers are column multipliers, so the Euclidean filters apply.
  space.traits.reduction = Reduction::squared_l2;
  space.traits.supports_sparse = true;
  for (const MetricLayer& layer : space.layers) {
    for (const Index c : layer.columns) space.scale[c] *= std::sqrt(layer.factor);
  }
}

std::vector<std::vector<Index>> find_metric_columns(Metric metric, const Options& options,
                                                    Index columns) {
  std::vector<std::vector<Index>> found;
  if (options.layers.empty() && options.metric == metric)
    found.push_back(list_all_columns(columns));
  for (Layer& layer : resolve_layers(options, columns)) {
    if (layer.metric == metric) found.push_back(std::move(layer.columns));
  }
  return found;
}

void validate_layers(std::span<const Layer> layers) {
  std::map<Index, Index> layer_by_column;
  for (Index i = 0; i < std::ssize(layers); ++i) {
    const Layer& layer = layers[i];
    if (get_metric_traits(layer.metric).prepare_layer_row == nullptr)
      throw_invalid_argument("layer ", i, " cannot have metric '", name(layer.metric), "'");
    for (const auto& [field, value] : {std::pair("weight", layer.weight),
                                       std::pair("normalizer", layer.normalizer.value_or(1))}) {
      if (!(value > 0 && std::isfinite(value)))
        throw_invalid_argument("the ", field, " of layer ", i,
                               " must be positive and finite, but is ", value);
    }
    if (layer.columns.empty()) throw_invalid_argument("layer ", i, " has no columns");
    for (const Index c : layer.columns) {
      if (const auto [entry, is_new] = layer_by_column.emplace(c, i); !is_new) {
        throw_invalid_argument("layers must not overlap, but column ", c, " is in layer ",
                               entry->second, " and again in layer ", i);
      }
    }
  }
}

std::vector<Layer> resolve_layers(const Options& options, Index columns) {
  std::vector<Layer> layers = options.layers;
  if (layers.empty()) return layers;
  const std::vector<Index> offsets = options.encoding.get_offsets(columns);
  const Index source_count = std::ssize(offsets) - 1;
  std::vector<bool> is_covered(source_count);
  for (Index i = 0; i < std::ssize(layers); ++i) {
    for (const Index c : std::exchange(layers[i].columns, {})) {
      if (c < 0 || c >= source_count)
        throw_invalid_argument("layer ", i, " has column ", c, ", but the data has ", source_count,
                               " columns");
      is_covered[c] = true;
      for (Index encoded = offsets[c]; encoded < offsets[c + 1]; ++encoded)
        layers[i].columns.push_back(encoded);
    }
  }
  if (const Index c = std::find(is_covered.begin(), is_covered.end(), false) - is_covered.begin();
      c < source_count)
    throw_invalid_argument("layers must cover every column, but column ", c, " is in no layer");
  return layers;
}

}  // namespace somite::detail
