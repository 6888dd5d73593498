#include "topology/neighborhood_function.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace somite::detail {
namespace {

/// Returns the largest squared grid distance with `distance / sigma <= radius`. All such distances
/// are multiples of 0.25, so the kernels compare them exactly.
double compute_squared_support(double radius, double sigma) {
  const double estimate = std::floor(4 * radius * sigma * radius * sigma);
  if (!(estimate < 0x1p52)) return 1e30;
  double quarters = estimate + 1;
  while (quarters > 0 && std::sqrt(quarters / 4) / sigma > radius) --quarters;
  return quarters / 4;
}

void run_neighborhood_kernel(NeighborhoodArguments<double> arguments, std::vector<double>& values,
                             double dy2) {
  const Index count = std::ssize(values);
  values.resize(count + max_lanes);
  std::array<double, max_lanes + 1> dy2_values{dy2};
  Buffer<double> scratch(1 + (2 * count) + (3 * max_lanes));
  std::vector<double> out(count + max_lanes);
  arguments.even_dx2 = arguments.odd_dx2 = values.data();
  arguments.dy2 = dy2_values.data();
  arguments.rows = 1;
  arguments.cols = count;
  arguments.scratch = scratch.data();
  arguments.out = out.data();
  get_kernels().f64.compute_neighborhood(arguments);
  out.resize(count);
  values = std::move(out);
}

}  // namespace

double NeighborhoodFunction::get_support_radius() const {
  const double limit = cutoff.value_or(std::numeric_limits<double>::infinity());
  return kind == Neighborhood::gaussian ? limit : std::min(limit, 1.0);
}

template <class T>
NeighborhoodArguments<T> NeighborhoodFunction::make_arguments(double sigma) const {
  return {.kind = static_cast<typename NeighborhoodArguments<T>::Kind>(kind),
          .inverse_variance = static_cast<T>(std::clamp(1 / (sigma * sigma), 1e-30, 1e12)),
          .squared_support_radius =
              static_cast<T>(compute_squared_support(get_support_radius(), sigma))};
}

std::vector<double> NeighborhoodFunction::evaluate_offsets(std::vector<double> dx2, double dy2,
                                                           double sigma,
                                                           double min_influence) const {
  NeighborhoodArguments<double> arguments = make_arguments<double>(sigma);
  // At the support boundary of a triangle or parabola, rounding error is flushed to 0.
  arguments.min_value = kind == Neighborhood::gaussian ? min_influence : 1e-15;
  run_neighborhood_kernel(arguments, dx2, dy2);
  return dx2;
}

double NeighborhoodFunction::evaluate(double distance, double sigma) const {
  const double r = distance / sigma;
  if (r > get_support_radius()) return 0;
  std::vector<double> value{r * r};
  run_neighborhood_kernel({.kind = static_cast<NeighborhoodArguments<double>::Kind>(kind),
                           .squared_support_radius = 1e300,
                           .min_value = 1e-140},
                          value, 0);
  return value[0];
}

template NeighborhoodArguments<float> NeighborhoodFunction::make_arguments(double) const;
template NeighborhoodArguments<double> NeighborhoodFunction::make_arguments(double) const;

}  // namespace somite::detail
