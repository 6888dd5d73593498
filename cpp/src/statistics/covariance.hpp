// The covariance of rows as a linear operator, and its principal axes.
#pragma once

#include <span>
#include <vector>

#include "data/selection.hpp"
#include "metric/metric_space.hpp"
#include "parallel/executor.hpp"

namespace somite::detail {

/// The weighted scatter matrix of `(row - mean) * factor`, in which a missing value equals the
/// mean. Matrices are row-major, `columns` by `count`.
struct Covariance {
  /// Returns the product with `axes`, or the full matrix if `axes` is empty.
  [[nodiscard]] std::vector<double> multiply(std::span<const double> axes, Index count,
                                             Executor& executor) const;

  Selection rows;
  const MetricSpace* space;
  std::span<const double> mean;
  std::span<const double> factor;
};

/// Returns a deterministic random basis to initialize subspace iteration.
std::vector<double> create_random_axes(Index columns, Index count);

/// Orthonormalizes the axes, preserving the span of every prefix.
void orthonormalize(std::vector<double>& axes, Index count);

struct PrincipalAxis {
  double sum_of_squares = 0;
  std::vector<double> direction;
};

/// Returns the two leading axes, with a deterministic sign. An axis without variance is zero.
std::vector<PrincipalAxis> compute_principal_plane(const Covariance& covariance,
                                                   Executor& executor);

}  // namespace somite::detail
