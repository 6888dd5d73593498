// Converts one layer of a row to the form that the panel kernels read.
#pragma once

#include "metric/metric_space.hpp"

namespace somite::detail {

/// A row in float64, and the memory for its prepared layers.
struct RowPreparation {
  /// Return the next `count` elements. A layer may take 2 indices and 3 values per column.
  std::int32_t* allocate_columns(Index count) { return (free_columns += count) - count; }
  double* allocate_values(Index count) { return (free_values += count) - count; }

  const double* values = nullptr;
  bool is_complete = true;
  Index row_index = 0;  ///< For error messages.
  std::int32_t* free_columns = nullptr;
  double* free_values = nullptr;
};

/// Returns `columns / observed` for the layer, or 0 if it is missing.
double compute_missing_factor(const MetricLayer& layer, const RowPreparation& row);

/// Returns the row's values in the layer without NaN. They are the first that it allocates.
LayerRow gather_observed_values(const MetricLayer& layer, RowPreparation& row);

/// For cosine and correlation. In a layer they normalize only to compare, so that the units stay in
/// the data's scale.
LayerRow prepare_angular_row(const MetricLayer& layer, RowPreparation& row);

}  // namespace somite::detail
