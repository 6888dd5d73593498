// Checks of the memory and numeric range that a map requires.
#pragma once

#include <somite/options.hpp>
#include <somite/survey.hpp>
#include <span>

#include "base/buffer.hpp"

namespace somite::detail {

/// Squares of scaled spreads within these limits, and their sums, are normal float64 numbers.
constexpr double min_spread = 1e-150;
constexpr double max_spread = 1e150;

/// Returns the unit count that `options` specify, or 100 if the shape depends on the data.
Index get_expected_unit_count(const Options& options);

/// Throws if training a map of this size would exceed the available memory.
void check_memory(Index units, Index columns);

/// Throws if the square of the largest scaled spread would overflow or underflow float64.
void check_spread(std::span<const double> min, std::span<const double> max,
                  std::span<const double> scale);

/// Throws if weighted sums of the rows could overflow or underflow float64.
void check_totals(const Moments& moments);

}  // namespace somite::detail
