// The neighborhood function on a grid.
#pragma once

#include <array>
#include <somite/grid.hpp>
#include <somite/options.hpp>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "kernels/kernels.hpp"

namespace somite::detail {

struct NeighborhoodFunction {
  explicit NeighborhoodFunction(const Options& options)
      : kind(options.neighborhood), cutoff(options.cutoff) {}

  /// A Gaussian without a cutoff is the product of one factor per axis.
  [[nodiscard]] bool is_separable() const { return kind == Neighborhood::gaussian && !cutoff; }

  /// Returns the function at each squared distance `dx2[i] + dy2`, with values below
  /// `min_influence` set to 0.
  [[nodiscard]] std::vector<double> evaluate_offsets(std::vector<double> dx2, double dy2,
                                                     double sigma, double min_influence) const;
  /// Returns the function at any distance, which need not occur on the grid.
  [[nodiscard]] double evaluate(double distance, double sigma) const;

  template <class T>
  [[nodiscard]] NeighborhoodArguments<T> make_arguments(double sigma) const;

  Neighborhood kind;
  std::optional<double> cutoff;

 private:
  /// In multiples of sigma.
  [[nodiscard]] double get_support_radius() const;
};

}  // namespace somite::detail
