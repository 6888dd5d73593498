// Operations on `Sums` that every back end and `partial_fit` share.
#pragma once

#include <somite/sums.hpp>
#include <span>

#include "metric/prepared_codebook.hpp"
#include "parallel/executor.hpp"

namespace somite::detail {

/// Returns the origin of the sums, chosen so that neither an offset nor an outlier reduces their
/// precision.
std::vector<double> choose_origin(const PreparedCodebook& units);

/// Makes `sums` empty, but keeps its memory for the next `accumulate`.
inline void clear_sums(Sums& sums) { sums.units = 0; }

/// Adds `parts` in order, with their weights multiplied by `decay_factor`. They have the shape of
/// `sums`.
void merge_sums(Sums& sums, std::span<const Sums> parts, Executor& executor,
                double decay_factor = 1);

/// Fills `column_weights` from the units' weights, if it is empty.
void expand_column_weights(Sums& sums);

/// Returns the mean distance to the winner.
double compute_mean_error(const Sums& sums);

}  // namespace somite::detail
