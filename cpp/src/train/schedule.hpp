// The length of a fit and its radius and learning rate over time, with defaults applied.
#pragma once

#include <somite/options.hpp>
#include <somite/survey.hpp>

#include "base/buffer.hpp"

namespace somite::detail {

/// A value over the steps or epochs `0 .. length - 1`.
class Curve {
 public:
  Curve(Range range, Decay decay, std::optional<double> time_constant, Index length);
  explicit Curve(double constant) : Curve({constant}, Decay::linear, {}, 1) {}

  [[nodiscard]] double at(Index t) const;

 private:
  Range range_;
  Decay decay_;
  std::optional<double> time_constant_;
  Index last_;
  double log_ratio_;
};

struct Schedule {
  Index length;  ///< Batch epochs or online steps.
  Curve sigma;
  Curve rate;
  Range default_sigma{};
};

Range get_default_sigma(const Options& options, const Grid& grid);

/// Creates the schedule for data with these moments.
Schedule create_schedule(const Options& options, const Grid& grid, const Moments& moments,
                         Range default_sigma);

/// Return the final values of a fit with these options, for a map that was not trained.
double get_final_sigma(const Options& options, const Grid& grid);
double get_final_rate(const Options& options);

}  // namespace somite::detail
