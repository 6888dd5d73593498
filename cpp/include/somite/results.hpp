// The values that queries and measures return.
#pragma once

#include <cstdint>
#include <somite/export.hpp>

namespace somite {

/// A row's winner and its distance. A row without an observed value has unit -1 and distance NaN.
struct Match {
  std::int64_t unit = -1;
  double distance = 0;
};

/// One entry of the training history.
struct Epoch {
  double error = 0;  ///< The mean distance to the winner over the rows that the epoch read.
  double sigma = 0;  ///< The neighborhood radius.
  bool operator==(const Epoch&) const = default;
};

/// The numerator and denominator of a weighted mean. Tallies of chunks add field by field.
struct SOMITE_API Tally {
  double total = 0;   ///< The weighted sum of the values.
  double weight = 0;  ///< The sum of the weights.
  /// Returns `total / weight`. Throws std::invalid_argument if `weight` is 0.
  [[nodiscard]] double mean() const;
};

}  // namespace somite
