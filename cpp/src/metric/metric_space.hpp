// How rows are compared: a metric, the multipliers, and the columns that it ignores.
#pragma once

#include <cmath>
#include <vector>

#include "metric/metric_parameters.hpp"
#include "metric/metric_traits.hpp"

namespace somite::detail {

/// Columns that one metric compares. Its distance, times `factor`, is a term of the total.
struct MetricLayer {
  const MetricTraits* traits = nullptr;
  double factor = 1;
  std::vector<std::int32_t> columns{};          ///< Without those of scale 0.
  std::vector<double> scale{};                  ///< One for each of `columns`.
  std::vector<std::int32_t> counted_columns{};  ///< Those that `columns / observed` counts.
  Index window = 0;                             ///< For DTW.
};

struct MetricSpace {
  /// An empty `direction` centers rows, if the metric does, along the vector of ones.
  MetricSpace(Metric metric_kind, std::vector<double> multipliers, std::vector<Index> masked,
              std::vector<double> direction = {});

  /// Excludes `indicators` from the counts, so that a categorical column counts once.
  void exclude_from_counts(const std::vector<Index>& indicators);

  [[nodiscard]] Index columns() const { return std::ssize(scale); }
  [[nodiscard]] Index active_column_count() const {
    return columns() - std::ssize(ignored_columns);
  }
  /// Rows and units are normalized before they are compared.
  [[nodiscard]] bool is_angular() const { return traits.normalize_row != nullptr; }
  [[nodiscard]] bool is_quadratic() const { return traits.is_quadratic; }
  /// The units are compared in a `PackedCodebook`.
  [[nodiscard]] bool is_packed() const { return traits.create_row_batch != nullptr; }
  /// Requires `traits.reduction`.
  [[nodiscard]] Reduction reduction() const { return *traits.reduction; }
  /// Returns whether only the non-zeros of `rows` are processed. Other sparse rows are densified
  /// block by block.
  [[nodiscard]] bool supports_nonzeros(const Selection& rows) const {
    return masked_columns.empty() && traits.supports_sparse &&
           (rows.is_finite_sparse ||
            (rows.sparse_values == SparseValues::with_nan && traits.supports_sparse_nan));
  }
  [[nodiscard]] double get_direction(Index column) const {
    return traits.centers_rows ? centering_direction[column] : 0;
  }

  /// Returns the reported distance for a row with `observed_count` observed columns.
  [[nodiscard]] double finalize_distance(double reduced_distance, Index observed_count) const {
    if (observed_count < active_column_count() && traits.compensates_missing) {
      reduced_distance *=
          static_cast<double>(active_column_count()) / static_cast<double>(observed_count);
    }
    return (traits.takes_root ? std::sqrt(reduced_distance) : reduced_distance) * traits.factor;
  }

  Metric metric;
  MetricTraits traits;
  std::vector<double> given_scale;
  std::vector<double> scale;          ///< `given_scale`, but 0 for a masked column.
  std::vector<Index> masked_columns;  ///< They have had no value, and are read as 0.
  /// Counted neither as observed nor as missing: the columns of scale 0, and each categorical
  /// column's indicators after its first.
  std::vector<Index> ignored_columns;
  std::vector<double> zeros;  ///< The origin, as a row.
  /// Centering subtracts a row's projection on this vector. Empty unless rows are centered.
  std::vector<double> centering_direction;
  /// `centering_direction * scale`, divided by its largest element.
  std::vector<double> scaled_direction;
  bool centers_uniformly = false;  ///< Both directions are all ones.

  // These are set by `set_metric_parameters`. If all layers are Euclidean, it also multiplies
  // `scale` by the roots of their factors.
  MetricParameters parameters;
  std::vector<MetricLayer> layers;  ///< Tanimoto and DTW on their own have one.
  std::vector<Index> nonnegative_columns;
  bool warps = false;  ///< A layer has DTW, so rows are aligned before they are averaged.
};

}  // namespace somite::detail
