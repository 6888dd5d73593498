// Updates a fitted model with more rows.
#include <cmath>
#include <limits>

#include "backend/cuda/dispatch.hpp"
#include "base/errors.hpp"
#include "statistics/limits.hpp"
#include "statistics/moments.hpp"
#include "train/batch_rule.hpp"
#include "train/column_scale.hpp"
#include "train/fill_values.hpp"
#include "train/fit.hpp"
#include "train/initialization.hpp"
#include "train/metric_fitting.hpp"

namespace somite::detail {

namespace {

/// Throws if the rows have values outside the range of the codebook's element type.
void check_codebook_range(const Model& model, const Moments& moments, const MetricSpace& space) {
  const bool is_float32 = std::holds_alternative<std::vector<float>>(*model.codebook);
  const double limit =
      is_float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  for (Index c = 0; c < model.columns; ++c) {
    if (moments.weight[c] > 0 && (moments.max[c] > limit || moments.min[c] < -limit) &&
        !space.is_angular())
      throw_invalid_argument("column ", c,
                             " has values beyond the range of this map's float32 codebook");
  }
}

/// Returns sums in which each unit counts as one row, for a map that has no sums or prior.
Sums create_sums_from_codebook(const PreparedCodebook& units) {
  const Index count = units.count();
  const Index columns = units.columns();
  Sums sums{.units = count,
            .columns = columns,
            .origin = choose_origin(units),
            .values = std::vector<double>(count * columns),
            .weights = std::vector<double>(count, 1),
            .errors = std::vector<double>(count),
            .rows = static_cast<double>(count)};
  for (Index unit = 0; unit < count; ++unit) {
    for (Index c = 0; c < columns; ++c)
      sums.values[(unit * columns) + c] = units.block().value(unit, c) - sums.origin[c];
  }
  return sums;
}

Model partial_fit_batch(const Options& options, Model model, const Backend& backend,
                        const Selection& rows, std::optional<double> half_life,
                        Executor& executor) {
  auto sums = std::make_shared<Sums>();
  backend.accumulate_rows(rows, *sums, executor);
  const double decay_factor = half_life ? std::exp2(-sums->rows / *half_life) : 1;
  if (model.sums) merge_sums(*sums, {model.sums.get(), 1}, executor, decay_factor);
  if (model.prior) {
    for (double& weight : model.prior->weights) weight *= decay_factor;
  }
  apply_batch_rule(options, model, std::move(sums), model.sigma, executor);
  return model;
}

}  // namespace

std::optional<Model> partial_fit_model(const Options& options, Model model, const Backend& backend,
                                       const Selection& rows, std::optional<double> half_life,
                                       Executor& executor) {
  const bool is_batch = options.algorithm == Algorithm::batch;
  MetricSpace space = create_metric_space(model, options.metric);
  if (is_batch && !model.sums && !model.prior)
    model.sums = std::make_shared<const Sums>(create_sums_from_codebook({model.codebook, space}));
  std::unique_ptr<Backend> extended_backend;
  if (!space.masked_columns.empty()) {
    require_cpu(options, "a map with missing values");
    const Moments unmasked_moments = compute_moments(rows, options, executor);
    check_codebook_range(model, unmasked_moments, space);
    if (activate_columns(options, unmasked_moments, model)) {
      activate_layers(space, rows, unmasked_moments, model);
      space = create_metric_space(model, options.metric);
      extended_backend = create_cpu_backend(model, options, executor);
    }
  }
  const Moments moments = compute_moments(rows, space, executor);
  if (moments.counted == 0) return std::nullopt;
  check_totals(moments);
  check_codebook_range(model, moments, space);
  if (space.is_angular() && (!model.magnitude || extended_backend))
    model.magnitude = compute_mean_magnitude(rows, space);
  const std::shared_ptr<const Codebook> previous = model.codebook;
  model = is_batch ? partial_fit_batch(options, std::move(model),
                                       extended_backend ? *extended_backend : backend, rows,
                                       half_life, executor)
                   : partial_fit_online(options, std::move(model), space, rows, moments, executor);
  check_fill_values(rows, moments, space, *previous, model);
  return model;
}

}  // namespace somite::detail
