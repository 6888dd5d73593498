// Applies the neighborhood function over a grid. Training uses the grid's geometry only through
// this.
#pragma once

#include <functional>
#include <memory>
#include <somite/grid.hpp>

#include "device/engine.hpp"
#include "parallel/executor.hpp"
#include "topology/neighborhood_function.hpp"

namespace somite::detail {

/// `width` values for each unit.
struct FieldView {
  const double* values;
  Index width;
};

/// Smoothed values `first_value .. first_value + value_count` of consecutive units.
struct SmoothedBlock {
  Index first_unit;
  Index unit_count;
  Index first_value;
  Index value_count;
  double* values;  ///< The consumer may modify them.
  Index stride;    ///< Between units.
};

/// Called concurrently, with disjoint blocks.
using BlockConsumer = std::function<void(const SmoothedBlock&)>;

struct OnlineStep {
  double sigma;
  double rate;
  double weight;
};

class Smoother {
 public:
  Smoother() = default;
  Smoother(const Smoother&) = delete;
  Smoother& operator=(const Smoother&) = delete;
  virtual ~Smoother() = default;

  /// Sets the radius for `smooth_field`. Values of the function below `min_influence` count as 0.
  virtual void set_radius(double sigma, double min_influence) = 0;
  /// Computes `sum over j of h(k, j) * field[j]` for every unit `k`.
  virtual void smooth_field(FieldView field, const BlockConsumer& consumer,
                            Executor& executor) const = 0;
  /// Returns what a CUDA engine needs for the same smoothing.
  [[nodiscard]] virtual cuda::SmoothingTaps export_taps() const = 0;

  /// Writes each unit's rate. `out` has `max_lanes` more elements, which may be set to 0.
  virtual void compute_rates(Index winner, const OnlineStep& step, float* out) = 0;
  virtual void compute_rates(Index winner, const OnlineStep& step, double* out) = 0;
};

std::unique_ptr<Smoother> create_smoother(const Grid& grid, const NeighborhoodFunction& function);

}  // namespace somite::detail
