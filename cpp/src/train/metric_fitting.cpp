#include "train/metric_fitting.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "data/encoding.hpp"
#include "metric/layers/layers.hpp"
#include "metric/row_batch.hpp"
#include "metric/tanimoto/tanimoto.hpp"
#include "statistics/moments.hpp"
#include "train/column_scale.hpp"

namespace somite::detail {
namespace {

double get_scaled_variance(const Moments& moments, Index column, double scale) {
  return moments.weight[column] > 0
             ? moments.squares[column] / moments.weight[column] * scale * scale
             : 0;
}

/// Returns the weighted mean distance over all pairs of a sample of the rows that have a value in
/// the layer. The second row of a pair has the column's mean where it has no value.
double sample_mean_distance(const Layer& layer, const MetricSpace& space, const Selection& rows,
                            const Moments& moments) {
  std::vector<Index> columns = layer.columns;
  std::erase_if(columns, [&](Index c) { return space.scale[c] == 0; });
  const Index width = std::ssize(columns);
  const Index max_count = std::clamp<Index>((1 << 17) / width, 64, 256);
  const Random random(0, Purpose::start);
  std::vector<double> values;
  std::vector<double> filled;
  std::vector<double> weights;
  RowReader reader(true);
  for (Index n = 0; n < rows.count && std::ssize(weights) < max_count; ++n) {
    const Index i = random.permute_index(n, rows.count);
    const double* const row = reader.read(rows.slice(i, 1)).row<double>(0);
    if (rows.weight(i) == 0 ||
        std::ranges::all_of(columns, [&](Index c) { return std::isnan(row[c]); }))
      continue;
    weights.push_back(rows.weight(i) / moments.total_weight);
    for (const Index c : columns) {
      values.push_back(row[c]);
      filled.push_back(std::isnan(row[c]) ? moments.mean[c] : row[c]);
    }
  }
  const Index count = std::ssize(weights);
  if (count == 0) return 0;

  std::vector<double> scale(width);
  std::ranges::transform(columns, scale.begin(), [&](Index c) { return space.scale[c]; });
  std::iota(columns.begin(), columns.end(), 0);
  MetricSpace layer_space(Metric::euclidean, std::move(scale), {});
  set_metric_parameters(layer_space, {.layers = {{columns, layer.metric}},
                                      .dtw_window = space.parameters.dtw_window,
                                      .normalizers = {1}});
  const PreparedCodebook sample(std::make_shared<const Codebook>(std::move(filled)), layer_space);
  std::vector<double> distances(count * count);
  compute_packed_distances(sample, Selection(Rows::dense(values.data(), count, width)), distances);
  double total = 0;
  for (Index a = 0; a < count; ++a)
    total +=
        weights[a] * std::inner_product(weights.begin(), weights.end(), &distances[a * count], 0.0);
  return total / std::pow(std::accumulate(weights.begin(), weights.end(), 0.0), 2);
}

/// Returns the mean distance between two rows in the layer, or 1 if they do not differ. `space` has
/// no layers yet.
double fit_normalizer(const Layer& layer, const MetricSpace& space, const Selection& rows,
                      const Moments& moments) {
  if (std::ranges::all_of(layer.columns, [&](Index c) {
        return space.scale[c] == 0 || is_constant_column(moments, c);
      }))
    return 1;
  if (layer.metric == Metric::euclidean) {
    // This is the mean over all pairs of rows.
    double total = 0;
    for (const Index c : layer.columns)
      total += 2 * get_scaled_variance(moments, c, space.scale[c]);
    return total;
  }
  const double mean = sample_mean_distance(layer, space, rows, moments);
  // One minus a similarity has an absolute rounding error.
  return mean > (get_metric_traits(layer.metric).is_quadratic ? 1e-14 : 0) ? mean : 1;
}

void check_normalizers(const MetricParameters& parameters) {
  if (parameters.normalizers.size() != parameters.layers.size()) {
    throw_invalid_argument("there are ", parameters.normalizers.size(), " normalizers for ",
                           parameters.layers.size(), " layers");
  }
  for (std::size_t i = 0; i < parameters.layers.size(); ++i) {
    const double factor = parameters.layers[i].weight / parameters.normalizers[i];
    if (!(factor > 0 && std::isnormal(factor))) {
      throw_invalid_argument("layer ", i, " has the normalizer ", parameters.normalizers[i],
                             ", so weight / normalizer is out of range; rescale the data");
    }
  }
}

/// Throws for columns on which a metric is undefined or meaningless.
void check_metric_columns(const Options& options, const MetricSpace& space, const Moments& moments,
                          const std::string& location) {
  const auto find_columns = [&](Metric metric) {
    auto groups = find_metric_columns(metric, options, space.columns());
    for (auto& columns : groups)
      std::erase_if(columns, [&](Index c) { return space.scale[c] == 0; });
    return groups;
  };
  for (const auto& columns : find_metric_columns(Metric::correlation, options, space.columns())) {
    if (columns.size() == 1)
      throw_invalid_argument("metric 'correlation' needs 2 or more columns, but column ",
                             columns[0], " is the only one in its layer");
  }
  if (options.metric == Metric::dtw &&
      std::ranges::count_if(options.encoding.dimensions,
                            [](const Dimension& dimension) { return dimension.size > 1; }) > 1) {
    throw_invalid_argument(
        "metric 'dtw' needs rows with one dimension; for several channels, pass one 'dtw' layer "
        "for each");
  }
  const std::vector<Index> indicators = list_indicators(options.encoding);
  for (const std::vector<Index>& columns : find_columns(Metric::dtw)) {
    for (const Index c : columns) {
      if (std::ranges::binary_search(indicators, c))
        throw_invalid_argument("metric 'dtw' needs numbers, but column ", c,
                               " is categorical; use layers to give it another metric");
      if (space.scale[c] == space.scale[columns[0]]) continue;
      throw_invalid_argument(
          "metric 'dtw' compares values of different columns, so their "
          "feature_weight and scale must be equal, but columns ",
          columns[0], " and ", c, " differ");
    }
  }
  for (const std::vector<Index>& columns : find_columns(Metric::tanimoto)) {
    for (const Index c : columns) {
      if (moments.min[c] < 0) throw_negative_value(location, c, moments.min[c]);
    }
  }
}

/// Returns the normalizer that the options give, or that the start has for the same distance.
std::optional<double> find_known_normalizer(const Layer& layer, const Options& options) {
  if (layer.normalizer) return layer.normalizer;
  for (const Layer& other : options.start.layers) {
    if (other.columns == layer.columns && other.metric == layer.metric) return other.normalizer;
  }
  return std::nullopt;
}

/// Returns the parameters of `options` with `normalizers`, which are fitted if they are empty.
MetricParameters complete_parameters(const Options& options, std::vector<double> normalizers,
                                     MetricSpace space, const Selection& rows,
                                     const Moments& moments) {
  MetricParameters& parameters = space.parameters;
  parameters = {resolve_layers(options, space.columns()), options.dtw_window,
                options.metric_function, std::move(normalizers)};
  const bool needs_normalizers = parameters.normalizers.empty();
  for (std::size_t i = 0; needs_normalizers && i < options.layers.size(); ++i) {
    const std::optional<double> known = find_known_normalizer(options.layers[i], options);
    parameters.normalizers.push_back(
        known ? *known : fit_normalizer(parameters.layers[i], space, rows, moments));
  }
  check_normalizers(parameters);
  return parameters;
}

bool has_metric_parameters(const Options& options) {
  return !options.layers.empty() || !get_metric_traits(options.metric).reduction;
}

}  // namespace

void share_series_scale(const Options& options, const Moments& moments, std::vector<bool>& is_new,
                        std::span<double> scale) {
  for (std::vector<Index>& columns : find_metric_columns(Metric::dtw, options, std::ssize(scale))) {
    std::erase_if(columns, [&](Index c) { return scale[c] == 0; });
    const auto inherited = std::ranges::find_if(columns, [&](Index c) { return !is_new[c]; });
    Moments pooled;
    for (const Index c : columns) {
      pooled.merge({{moments.weight[c]},
                    {moments.mean[c]},
                    {moments.squares[c]},
                    {moments.min[c]},
                    {moments.max[c]}});
    }
    for (const Index c : columns) {
      if (!is_new[c]) continue;
      scale[c] = inherited != columns.end()
                     ? scale[*inherited]
                     : divide_by_spread(scale[c], get_scale_method(options), pooled, 0);
      is_new[c] = false;
    }
  }
}

void fit_metric_parameters(const Options& options, const Selection& rows, const Moments& moments,
                           MetricSpace& space) {
  if (!has_metric_parameters(options)) return;
  check_metric_columns(options, space, moments, "the data");
  set_metric_parameters(space, complete_parameters(options, {}, space, rows, moments));
  for (Index first = 0; first < std::ssize(options.start.codebook); first += space.columns()) {
    for (const Index c : space.nonnegative_columns) {
      if (first + c < std::ssize(options.start.codebook) && options.start.codebook[first + c] < 0)
        throw_negative_value("init", c, options.start.codebook[first + c]);
    }
  }
}

void balance_layers(const Moments& moments, MetricSpace& space) {
  if (space.traits.reduction) return;
  for (std::size_t i = 0; i < space.parameters.layers.size(); ++i) {
    const MetricLayer& layer = space.layers[i];
    double variance = 0;
    for (const Index c : layer.columns) {
      if (!is_constant_column(moments, c))
        variance += get_scaled_variance(moments, c, space.scale[c]);
    }
    const double factor = std::sqrt(space.parameters.layers[i].weight / variance);
    for (const Index c : layer.columns) space.scale[c] *= std::isnormal(factor) ? factor : 1;
  }
}

void activate_layers(const MetricSpace& previous_space, const Selection& rows,
                     const Moments& moments, Model& model) {
  MetricParameters& parameters = model.metric_parameters;
  std::vector<Index> masked_columns = previous_space.masked_columns;
  std::erase_if(masked_columns, [&](Index c) { return moments.weight[c] > 0; });
  MetricSpace space(Metric::euclidean, model.scale, std::move(masked_columns));
  space.parameters = parameters;
  for (std::size_t i = 0; i < parameters.layers.size(); ++i) {
    if (previous_space.layers[i].columns.empty() && !parameters.layers[i].normalizer)
      parameters.normalizers[i] = fit_normalizer(parameters.layers[i], space, rows, moments);
  }
  check_normalizers(parameters);
}

void restore_metric_parameters(const Options& options, Model& model) {
  std::vector<double> normalizers = std::exchange(model.metric_parameters, {}).normalizers;
  if (!has_metric_parameters(options)) return check_normalizers({.normalizers = normalizers});
  const MetricSpace space = create_metric_space(model, Metric::euclidean);
  const Rows codebook = get_rows_view(*model.codebook, model.columns);
  const Selection units(codebook);
  Executor serial_executor;
  const Moments moments = compute_moments(units, space, serial_executor);
  check_metric_columns(options, space, moments, "the codebook");
  model.metric_parameters =
      complete_parameters(options, std::move(normalizers), space, units, moments);
}

}  // namespace somite::detail
