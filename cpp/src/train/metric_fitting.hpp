// The parts of a metric that depend on the data: the layers' normalizers, and the one multiplier of
// a DTW series. As the column multipliers are, they are fixed by the first rows that have values.
#pragma once

#include <somite/survey.hpp>
#include <span>
#include <vector>

#include "model/model.hpp"

namespace somite::detail {

/// Gives the columns of a DTW series that `is_new` marks one multiplier, and unmarks them. It is
/// that of an unmarked column of the series, or else from the spread of all of the series' values.
void share_series_scale(const Options& options, const Moments& moments, std::vector<bool>& is_new,
                        std::span<double> scale);

/// Sets the parameters of a new fit's `space`, and checks the rows against them.
void fit_metric_parameters(const Options& options, const Selection& rows, const Moments& moments,
                           MetricSpace& space);

/// Gives each layer its weight's fraction of the variance under `space.scale`, which the start and
/// the sampler use if the layers have different metrics. Distances do not change.
void balance_layers(const Moments& moments, MetricSpace& space);

/// Fits the normalizers of the layers that had no value in `previous_space`.
void activate_layers(const MetricSpace& previous_space, const Selection& rows,
                     const Moments& moments, Model& model);

/// Sets and validates the parameters of a model that was loaded or made from a codebook. Without
/// stored normalizers, its units serve as the rows.
void restore_metric_parameters(const Options& options, Model& model);

}  // namespace somite::detail
