// The batch rule's denominators: the smoothed weights of the rows that a model was trained on.
#pragma once

#include <vector>

#include "model/model.hpp"
#include "topology/smoother.hpp"

namespace somite::detail {

/// Smooths the weights of `sums` and adds those of `prior`. The result has one value for each unit,
/// or for each unit and column if either input has.
std::vector<double> compute_denominators(const Smoother& smoother, const Sums& sums,
                                         const std::optional<Prior>& prior, Executor& executor);

/// Returns the model's denominators, rounded to powers of sqrt(2). Exact ones would reveal the
/// sums, and so the row of each unit that won only one. Empty if the model has neither sums nor a
/// prior.
std::vector<double> compute_coarse_weights(const Model& model, const Options& options);

}  // namespace somite::detail
