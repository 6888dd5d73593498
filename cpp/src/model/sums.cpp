#include "model/sums.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/errors.hpp"

namespace somite {
namespace {

void check_sizes(const Sums& sums) {
  const auto get_size = [](const std::vector<double>& values) { return std::ssize(values); };
  const bool is_consistent =
      sums.units == get_size(sums.weights) && sums.units == get_size(sums.errors) &&
      sums.columns == get_size(sums.origin) && get_size(sums.values) == sums.units * sums.columns &&
      (sums.column_weights.empty() || get_size(sums.column_weights) == get_size(sums.values));
  if (!is_consistent)
    detail::throw_invalid_argument("the sizes of the sums' arrays do not match ", sums.units,
                                   " units by ", sums.columns, " columns");
}

/// Changing the origin adds the weight times the difference of the origins.
void merge_units(Sums& sums, const Sums& part, double decay_factor, std::int64_t first,
                 std::int64_t end) {
  const std::int64_t columns = sums.columns;
  for (std::int64_t unit = first; unit < end; ++unit) {
    const auto add_unit = [&](const auto& get_weight) {
      for (std::int64_t c = 0, index = unit * columns; c < columns; ++c, ++index)
        sums.values[index] +=
            decay_factor *
            (part.values[index] + (get_weight(index) * (part.origin[c] - sums.origin[c])));
      if (sums.column_weights.empty()) return;
      for (std::int64_t index = unit * columns; index < (unit + 1) * columns; ++index)
        sums.column_weights[index] += decay_factor * get_weight(index);
    };
    if (part.column_weights.empty()) {
      add_unit([weight = part.weights[unit]](std::int64_t) { return weight; });
    } else {
      add_unit([&](std::int64_t index) { return part.column_weights[index]; });
    }
    sums.weights[unit] += decay_factor * part.weights[unit];
    sums.errors[unit] += decay_factor * part.errors[unit];
  }
}

}  // namespace

void detail::expand_column_weights(Sums& sums) {
  if (!sums.column_weights.empty()) return;
  sums.column_weights.reserve(sums.values.size());
  for (const double weight : sums.weights)
    sums.column_weights.insert(sums.column_weights.end(), sums.columns, weight);
}

void detail::merge_sums(Sums& sums, std::span<const Sums> parts, Executor& executor,
                        double decay_factor) {
  for (const Sums& part : parts) {
    if (!part.column_weights.empty()) expand_column_weights(sums);
    sums.rows += decay_factor * part.rows;
  }
  executor.for_ranges(sums.units, 16 * std::ssize(parts) * (sums.columns + 2),
                      [&](Index first, Index end) {
                        for (const Sums& part : parts)
                          merge_units(sums, part, decay_factor, first, end);
                      });
}

// If a column's units have a small spread relative to their offset, the origin is one of them.
// Otherwise it is zero, because an origin at an outlier would cause catastrophic cancellation.
std::vector<double> detail::choose_origin(const PreparedCodebook& units) {
  const Block& block = units.block();
  std::vector<double> origin(units.columns());
  block.visit_type([&]<class T>(T) {
    std::copy_n(block.row<T>(0), origin.size(), origin.begin());
    for (Index n = 1; n <= 16; ++n) {
      const T* const unit = block.row<T>(n * (units.count() - 1) / 16);
      for (Index c = 0; c < std::ssize(origin); ++c)
        origin[c] = 2 * std::abs(unit[c] - origin[c]) < std::abs(origin[c]) ? origin[c] : 0;
    }
  });
  // Sums of values that are not negative then stay so, whatever the rounding.
  for (const Index c : units.space().nonnegative_columns) origin[c] = 0;
  return origin;
}

double detail::compute_mean_error(const Sums& sums) {
  const double weight = std::accumulate(sums.weights.begin(), sums.weights.end(), 0.0);
  return weight > 0 ? std::accumulate(sums.errors.begin(), sums.errors.end(), 0.0) / weight : 0;
}

void Sums::merge(const Sums& other) {
  if (other.empty()) return;
  check_sizes(other);
  if (empty()) {
    *this = other;
    return;
  }
  check_sizes(*this);
  if (units != other.units || columns != other.columns) {
    detail::throw_invalid_argument("sums of ", other.units, " units by ", other.columns,
                                   " columns cannot be merged into sums of ", units, " by ",
                                   columns);
  }
  detail::Executor serial_executor;
  detail::merge_sums(*this, {&other, 1}, serial_executor);
}

void Sums::validate() const {
  check_sizes(*this);
  const auto is_finite = [](double value) { return std::isfinite(value); };
  const auto is_nonnegative = [](double value) { return std::isfinite(value) && value >= 0; };
  const auto all_match = [](const std::vector<double>& part, const auto& predicate) {
    return std::all_of(part.begin(), part.end(), predicate);
  };
  if (!all_match(origin, is_finite) || !all_match(values, is_finite))
    detail::throw_invalid_argument("the sums contain a value that is not finite");
  if (!all_match(weights, is_nonnegative) || !all_match(column_weights, is_nonnegative) ||
      !all_match(errors, is_nonnegative) || !is_nonnegative(rows)) {
    detail::throw_invalid_argument(
        "the sums contain a weight or error that is negative or not finite");
  }
}

}  // namespace somite
