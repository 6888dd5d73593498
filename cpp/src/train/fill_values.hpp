// Detects training that extreme values, such as the fill value 9.97e36, have made degenerate.
#pragma once

#include "train/fit.hpp"

namespace somite::detail {

/// Throws, naming a cell, if extreme values have moved most of the units away from the other rows
/// under the default radius, or have reduced a column's scaled spread to zero.
void check_fill_values(const Fit& fit, const Model& model);

/// Throws, naming a cell, if `rows` have moved most units of `updated` far away from `previous`.
void check_fill_values(const Selection& rows, const Moments& moments, const MetricSpace& space,
                       const Codebook& previous, const Model& updated);

}  // namespace somite::detail
