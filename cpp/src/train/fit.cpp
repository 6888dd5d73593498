#include "train/fit.hpp"

#include <cmath>

#include "base/errors.hpp"
#include "train/column_scale.hpp"
#include "train/fill_values.hpp"
#include "train/initialization.hpp"
#include "train/metric_fitting.hpp"

namespace somite::detail {

namespace {

void check_resume(const Model& model, const Source& source, const MetricSpace& space) {
  if (source.columns() != model.columns || source.moments().rows != model.checkpoint->rows) {
    throw_invalid_argument("resume needs the same data: the fit began on ", model.checkpoint->rows,
                           " rows of ", model.columns, " columns, and these are ",
                           source.moments().rows, " of ", source.columns());
  }
  for (Index c = 0; c < model.columns; ++c) {
    const bool was_masked =
        std::visit([&](const auto& values) { return std::isnan(values[c]); }, *model.codebook);
    if (was_masked != (source.moments().weight[c] == 0) ||
        (std::abs(space.given_scale[c] - model.scale[c]) > 1e-6 * model.scale[c] &&
         !is_constant_column(source.moments(), c))) {
      throw_invalid_argument("resume needs the same data, but column ", c, " has changed");
    }
  }
}

}  // namespace

Model fit_model(const Options& options, Source& source, const Model* resumed,
                const SnapshotCallback& callback, Index callback_every, CudaBackend* device,
                Executor& executor) {
  MetricSpace space = compute_metric_space(options, source.moments());
  if (resumed != nullptr) {
    check_resume(*resumed, source, space);
    space = create_metric_space(*resumed, options.metric);
  } else {
    fit_metric_parameters(options, source.resident_rows(), source.moments(), space);
  }
  balance_layers(source.moments(), space);
  const Moments moments = compute_training_moments(source, space, executor);
  Model model = resumed != nullptr
                    ? *resumed
                    : create_initial_model(options, source, space, moments, executor);
  model.clusters.reset();
  model.outlier_threshold.reset();
  model.unit_outlier_thresholds.clear();
  const Range default_sigma =
      model.checkpoint ? model.checkpoint->default_sigma : get_default_sigma(options, model.grid);
  const Schedule schedule = create_schedule(options, model.grid, source.moments(), default_sigma);
  if (model.checkpoint && model.checkpoint->done >= schedule.length) {
    throw_invalid_argument("the checkpoint is damaged: checkpoint.done is ", model.checkpoint->done,
                           ", expected less than ", schedule.length);
  }
  const Fit fit{options, callback, callback_every, source,  space,
                moments, schedule, device,         executor};
  model = (options.algorithm == Algorithm::batch ? fit_batch : fit_online)(fit, std::move(model));
  if (!model.checkpoint) check_fill_values(fit, model);
  return model;
}

}  // namespace somite::detail
