#include <algorithm>
#include <cmath>
#include <somite/options.hpp>
#include <span>
#include <string>

#include "base/errors.hpp"
#include "data/encoding.hpp"
#include "device/devices.hpp"
#include "metric/layers/layers.hpp"
#include "model/option_fields.hpp"

namespace somite {
namespace {

using detail::throw_invalid_argument;

void require_positive(std::string_view parameter, std::optional<double> value) {
  if (value && !(std::isfinite(*value) && *value > 0))
    throw_invalid_argument(parameter, " must be positive and finite, but is ", *value);
}

void validate_schedule(const Options& options) {
  if (options.epochs && *options.epochs < 1)
    throw_invalid_argument("epochs must be at least 1, but is ", *options.epochs);
  if (options.steps && *options.steps < 1)
    throw_invalid_argument("steps must be at least 1, but is ", *options.steps);
  if (options.epochs && options.steps)
    throw_invalid_argument("epochs and steps cannot both be set");
  require_positive("time_constant", options.time_constant);
  require_positive("cutoff", options.cutoff);
  if (options.sigma) {
    require_positive("sigma", options.sigma->start);
    require_positive("sigma", options.sigma->end);
  }
  if (const auto& rate = options.learning_rate) {
    for (const double value : {rate->start, rate->end.value_or(rate->start)}) {
      if (!(value > 0 && value <= 1))
        throw_invalid_argument("learning_rate must be above 0 and at most 1, but is ", value);
    }
  }
  const auto is_pair = [](const std::optional<Range>& range) { return range && range->end; };
  const bool is_online = options.algorithm == Algorithm::online;
  if (options.time_constant && is_pair(options.sigma) &&
      (!is_online || is_pair(options.learning_rate))) {
    throw_invalid_argument("time_constant decays a single number, but sigma",
                           is_online ? " and learning_rate are" : " is", " given as (start, end)");
  }
  if (options.time_constant && options.decay != Decay::exponential && !is_pair(options.sigma) &&
      !is_pair(options.learning_rate)) {
    throw_invalid_argument(
        "time_constant decays exponentially, so it cannot be combined with decay '",
        name(options.decay), "'");
  }
}

void validate_algorithm(const Options& options) {
  if (options.algorithm == Algorithm::online) {
    if (!options.subsample) throw_invalid_argument("subsample applies to algorithm 'batch' only");
    return;
  }
  if (options.steps)
    throw_invalid_argument("steps applies to algorithm 'online' only; batch training takes epochs");
  if (options.learning_rate)
    throw_invalid_argument("learning_rate applies to algorithm 'online' only");
  if (options.order != Order::shuffle)
    throw_invalid_argument("order applies to algorithm 'online' only");
}

void validate_multipliers(std::string_view parameter, std::span<const double> values) {
  for (std::size_t column = 0; column < values.size(); ++column) {
    if (!(std::isfinite(values[column]) && values[column] >= 0)) {
      throw_invalid_argument(parameter, " must be finite and not negative, but is ", values[column],
                             " for column ", column);
    }
  }
  if (!values.empty() && *std::max_element(values.begin(), values.end()) == 0)
    throw_invalid_argument(parameter, " is zero for every column");
}

void validate_metric(const Options& options) {
  detail::validate_layers(options.layers);
  detail::validate_layers(options.start.layers);
  if (!options.layers.empty() && options.metric != Metric::euclidean) {
    throw_invalid_argument("layers cannot be combined with metric '", name(options.metric),
                           "': each layer has its own metric");
  }
  if (options.layers.empty() && !options.start.layers.empty())
    throw_invalid_argument(
        "the map given as init has layers: pass them, or start from its codebook");
  const bool has_function = options.metric_function && *options.metric_function;
  if (options.metric == Metric::callable && !has_function)
    throw_invalid_argument("the map's metric is a callable, which must be passed as metric");
  if (options.metric != Metric::callable && has_function)
    throw_invalid_argument("a metric callable is given, but the map's metric is '",
                           name(options.metric), "'");
  if (!options.dtw_window) return;
  if (*options.dtw_window < 0)
    throw_invalid_argument("dtw_window must be at least 0, but is ", *options.dtw_window);
  if (options.metric != Metric::dtw &&
      std::ranges::find(options.layers, Metric::dtw, &Layer::metric) == options.layers.end())
    throw_invalid_argument("dtw_window applies to metric 'dtw' only");
}

void validate_start(const Options& options) {
  const Start& start = options.start;
  if (options.init != Init::given) {
    if (start != Start{})
      throw_invalid_argument("a start is given, but init is '", name(options.init), "'");
    return;
  }
  if (start.codebook.empty())
    throw_invalid_argument("init is 'given', but start.codebook is empty");
  if (!start.grid && !options.shape)
    throw_invalid_argument("init is 'given', but neither shape nor start.grid is set");
  validate_multipliers("the scale of init", start.scale);
  require_positive("the sigma of init", start.sigma);
  if (start.metric.value_or(options.metric) != options.metric) {
    throw_invalid_argument("metric is '", name(options.metric),
                           "', but the map given as init has '", name(*start.metric),
                           "': pass that metric, or start from the map's codebook");
  }
  if (!start.grid) return;
  const Shape shape = start.grid->shape();
  if (options.shape && *options.shape != shape) {
    throw_invalid_argument("shape is (", options.shape->rows, ", ", options.shape->cols,
                           "), but the map given as init has (", shape.rows, ", ", shape.cols, ")");
  }
  if (options.grid == GridKind::hex && start.grid->kind() != GridKind::hex)
    throw_invalid_argument("grid is 'hex', but the map given as init is 'rect'");
  if (options.toroidal && !start.grid->toroidal())
    throw_invalid_argument("toroidal is set, but the map given as init is not toroidal");
}

}  // namespace

template <class Enum>
std::string_view name(Enum value) {
  return detail::enum_names<Enum>.at(static_cast<std::size_t>(value) + 1);
}

template <class Enum>
Enum parse(std::string_view text) {
  const auto choices = std::span(detail::enum_names<Enum>).subspan(1);
  const auto match = std::find(choices.begin(), choices.end(), text);
  if (match != choices.end()) return static_cast<Enum>(match - choices.begin());
  std::string choice_list;
  for (const std::string_view choice : choices) {
    choice_list += (choice_list.empty() ? "'" : ", '") + std::string(choice) + "'";
  }
  throw_invalid_argument(detail::enum_names<Enum>[0], " must be one of ", choice_list, ", but is '",
                         text, "'");
}

#define SOMITE_INSTANTIATE_ENUM(Enum)   \
  template std::string_view name(Enum); \
  template Enum parse<Enum>(std::string_view)
SOMITE_INSTANTIATE_ENUM(GridKind);
SOMITE_INSTANTIATE_ENUM(Algorithm);
SOMITE_INSTANTIATE_ENUM(Decay);
SOMITE_INSTANTIATE_ENUM(Neighborhood);
SOMITE_INSTANTIATE_ENUM(Order);
SOMITE_INSTANTIATE_ENUM(Metric);
SOMITE_INSTANTIATE_ENUM(Scale);
SOMITE_INSTANTIATE_ENUM(Init);
SOMITE_INSTANTIATE_ENUM(ClusterMethod);

void validate(const Options& options) {
  if (options.shape) static_cast<void>(Grid(*options.shape, options.grid, options.toroidal));
  if (options.n_threads < 0)
    throw_invalid_argument("n_threads must be positive, but is ", options.n_threads);
  detail::cuda::resolve_device(options.device, -1);
  validate_algorithm(options);
  validate_schedule(options);
  validate_multipliers("feature_weight", options.feature_weight);
  validate_metric(options);
  validate_start(options);
  detail::validate_encoding(options.encoding);
  if (const auto count = options.encoding.columns.size();
      count > 0 && !options.feature_weight.empty() && options.feature_weight.size() != count)
    throw_invalid_argument("feature_weight has ", options.feature_weight.size(),
                           " values, but the data has ", count, " columns");
}

}  // namespace somite
