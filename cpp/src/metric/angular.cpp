#include "metric/angular.hpp"

#include <algorithm>
#include <cmath>

#include "metric/layers/layer_row.hpp"
#include "metric/prepared_codebook.hpp"

namespace somite::detail {

namespace {

/// The similarity to a vector of norm 0 is 0.
constexpr double zero_norm_reduced_distance = 2;

/// Returns the norm of `values * scale`, skipping NaN. If the squares would overflow or underflow,
/// the values are first divided by their maximum, which preserves their direction.
double compute_norm(double* values, const MetricSpace& space) {
  const auto reduce = [&](Reduction reduction) {
    return get_kernels().get_exact_reduction(reduction, true, true, true)(
        values, space.zeros.data(), space.scale.data(), space.columns());
  };
  if (const double squares = reduce(Reduction::squared_l2); squares > 1e-280 && squares < 1e280)
    return std::sqrt(squares);
  const double max_magnitude = reduce(Reduction::l_infinity);
  if (max_magnitude == 0) return 0;
  for (Index c = 0; c < space.columns(); ++c) values[c] /= max_magnitude;
  return std::sqrt(reduce(Reduction::squared_l2));
}

/// Returns the multiple of the centering direction in `values`, over the observed columns of `row`.
double compute_offset(const double* values, const double* row, const MetricSpace& space) {
  if (space.centering_direction.empty()) return 0;
  // Summing from the first value makes the offset of a constant row exact.
  double first = 0;
  double total = 0;
  double total_weight = 0;
  for (Index c = 0; c < space.columns(); ++c) {
    const double weight = space.scaled_direction[c] * space.scaled_direction[c];
    if (weight == 0 || std::isnan(row[c])) continue;
    const double value = values[c] / space.centering_direction[c];
    if (total_weight == 0) first = value;
    total += weight * (value - first);
    total_weight += weight;
  }
  return total_weight > 0 ? first + (total / total_weight) : 0;
}

/// A row with missing values gets the norm that its observed columns would have in a complete row,
/// so that it does not inflate them.
bool normalize_cosine_row(double* row, Index /*non_nan_count*/, Index observed_count,
                          const MetricSpace& space) {
  if (observed_count == 0) return true;
  const double norm = compute_norm(row, space);
  if (norm == 0) return false;
  const double factor = std::sqrt(static_cast<double>(observed_count) /
                                  static_cast<double>(space.active_column_count())) /
                        norm;
  for (Index c = 0; c < space.columns(); ++c) row[c] *= factor;
  return true;
}

bool normalize_correlation_row(double* row, Index non_nan_count, Index observed_count,
                               const MetricSpace& space) {
  if (non_nan_count == space.columns() && space.centers_uniformly) {
    get_kernels().f64.remove_mean(row, non_nan_count);
  } else {
    const double offset = compute_offset(row, row, space);
    for (Index c = 0; c < space.columns(); ++c) row[c] -= offset * space.centering_direction[c];
  }
  return normalize_cosine_row(row, non_nan_count, observed_count, space);
}

bool normalize_sparse_cosine_row(SparseRow& row, const MetricSpace& space) {
  double max_magnitude = 0;
  for (Index j = 0; j < row.count; ++j)
    max_magnitude = std::max(max_magnitude, std::abs(row.values[j] * space.scale[row.columns[j]]));
  if (max_magnitude == 0) return false;
  double squares = 0;
  for (Index j = 0; j < row.count; ++j) {
    row.values[j] /= max_magnitude;
    squares += std::pow(row.values[j] * space.scale[row.columns[j]], 2);
  }
  const double factor = 1 / std::sqrt(squares);
  for (Index j = 0; j < row.count; ++j) row.values[j] *= factor;
  return true;
}

/// For a row with missing values, the unit is normalized again over the observed columns.
double compute_angular_distance(const PreparedCodebook& codebook, const Block& rows, Index i,
                                Index non_nan_count, Index unit) {
  if (rows.has_zero_norm(i) || codebook.block().has_zero_norm(unit))
    return zero_norm_reduced_distance;
  const MetricSpace& space = codebook.space();
  const auto* const row = rows.row<double>(i);
  if (non_nan_count == space.columns()) return codebook.compute_reduced_distance(row, true, unit);
  const auto* const vector = codebook.block().row<double>(unit);
  const double offset = space.traits.centers_rows ? compute_offset(vector, row, space) : 0;
  // Any finite vector serves for an offset of 0, which keeps a branch out of the loop.
  const double* const direction = (offset != 0 ? space.centering_direction : space.zeros).data();
  double dot = 0;
  double row_squares = 0;
  double unit_squares = 0;
  for (Index c = 0; c < space.columns(); ++c) {
    if (space.scale[c] == 0 || std::isnan(row[c])) continue;
    const double x = row[c] * space.scale[c];
    const double w = (vector[c] - (offset * direction[c])) * space.scale[c];
    dot += x * w;
    row_squares += x * x;
    unit_squares += w * w;
  }
  return unit_squares > 0 ? std::max(0.0, 2 - (2 * dot / std::sqrt(row_squares * unit_squares)))
                          : zero_norm_reduced_distance;
}

}  // namespace

const MetricTraits cosine_traits{.reduction = Reduction::squared_l2,
                                 .compute_distance = compute_angular_distance,
                                 .normalize_row = normalize_cosine_row,
                                 .normalize_sparse_row = normalize_sparse_cosine_row,
                                 .supports_sparse = true,
                                 .factor = 0.5,
                                 .panel_distance = PanelDistance::cosine,
                                 .prepare_layer_row = prepare_angular_row,
                                 .is_quadratic = true};

const MetricTraits correlation_traits{.reduction = Reduction::squared_l2,
                                      .compute_distance = compute_angular_distance,
                                      .normalize_row = normalize_correlation_row,
                                      .centers_rows = true,
                                      .factor = 0.5,
                                      .panel_distance = PanelDistance::correlation,
                                      .prepare_layer_row = prepare_angular_row,
                                      .is_quadratic = true};

Magnitude fit_magnitude(const double* row, const double* vector, const MetricSpace& space) {
  const double row_offset = compute_offset(row, row, space);
  const double vector_offset = compute_offset(vector, row, space);
  double dot = 0;
  double squares = 0;
  for (Index c = 0; c < space.columns(); ++c) {
    if (space.scale[c] == 0 || std::isnan(row[c])) continue;
    const double direction = space.get_direction(c);
    const double value = (vector[c] - (vector_offset * direction)) * space.scale[c];
    dot += value * (row[c] - (row_offset * direction)) * space.scale[c];
    squares += value * value;
  }
  // `vector` has norm 1, so a smaller remainder is rounding error.
  const double norm = squares > 1e-14 ? dot / squares : 0;
  return {norm, row_offset - (norm * vector_offset)};
}

}  // namespace somite::detail
