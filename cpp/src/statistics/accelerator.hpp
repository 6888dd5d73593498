// A device that makes the passes over the rows that precede training.
#pragma once

#include <somite/survey.hpp>
#include <span>
#include <vector>

#include "metric/metric_space.hpp"

namespace somite::detail {

struct Covariance;

/// Each method computes what the CPU function of that purpose does, up to rounding.
class Accelerator {
 public:
  /// With a null `space`, of the values as given.
  virtual Moments compute_moments(const Selection& rows, const MetricSpace* space) const = 0;
  virtual std::vector<double> multiply_covariance(const Covariance& covariance,
                                                  std::span<const double> axes,
                                                  Index axis_count) const = 0;
  virtual std::vector<double> compute_squared_distances(const Selection& rows,
                                                        const MetricSpace& space,
                                                        std::span<const double> point) const = 0;

 protected:
  ~Accelerator() = default;
};

}  // namespace somite::detail
