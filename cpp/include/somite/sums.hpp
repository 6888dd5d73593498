// The sufficient statistics of a batch epoch.
#pragma once

#include <cstdint>
#include <somite/export.hpp>
#include <vector>

namespace somite {

/// The sufficient statistics of a batch epoch. Merging the sums of any partition of the rows gives
/// the sums of all rows.
struct SOMITE_API Sums {
  std::int64_t units = 0;    ///< The unit count.
  std::int64_t columns = 0;  ///< The column count.
  /// One value per column. Sums are relative to it, which preserves the precision of data with a
  /// large offset.
  std::vector<double> origin{};
  /// Units by columns: the weighted sum of `row - origin` over the rows that each unit won.
  std::vector<double> values{};
  /// Per unit, the total weight of those rows.
  std::vector<double> weights{};
  /// Units by columns: the total weight of the observed values. Empty if none was missing.
  std::vector<double> column_weights{};
  /// Per unit, the weighted sum of those rows' distances to it.
  std::vector<double> errors{};
  /// The number of rows with a positive weight and an observed value. `half_life` makes it
  /// fractional.
  double rows = 0;

  /// Returns whether the sums have no units, as after default construction.
  [[nodiscard]] bool empty() const { return units == 0; }
  /// Adds `other`. Either may be empty; otherwise their shapes must be equal.
  void merge(const Sums& other);
  /// Throws std::invalid_argument for inconsistent sizes, a non-finite value, or a negative weight
  /// or error.
  void validate() const;
};

}  // namespace somite
