// Units in float64, packed as `[panel][column][unit]`, for the metrics that no reduction defines.
#pragma once

#include <vector>

#include "metric/metric_space.hpp"

namespace somite::detail {

class PackedCodebook {
 public:
  /// `units` is from a `MetricReader` of `space`, which must outlive this.
  PackedCodebook(const Block& units, const MetricSpace& space);

  [[nodiscard]] const MetricSpace& space() const { return space_; }
  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index panel_width() const { return panel_width_; }
  [[nodiscard]] Index padded_count() const { return round_up(count_, panel_width_); }

  /// Returns the address of the unit's column 0. Its columns are `panel_width` apart.
  [[nodiscard]] const double* get_unit(Index unit) const { return &values_[get_offset(unit)]; }
  [[nodiscard]] Index get_offset(Index unit) const {
    const Index lane = unit & (panel_width_ - 1);
    return ((unit - lane) * space_.columns()) + lane;
  }
  void copy_unit(Index unit, double* out) const;
  /// Returns each unit's squared norm in a layer, or null if the layer's metric does not use it.
  [[nodiscard]] const double* get_squared_norms(Index layer) const {
    return squared_norms_[layer].empty() ? nullptr : squared_norms_[layer].data();
  }

  /// Moves each unit by its rate toward the values of `target` that are not NaN. `rates` has
  /// `padded_count` elements.
  void move_units(const double* rates, const double* target);
  /// Replaces all units by those of `units`.
  void assign(const Block& units);

 private:
  void update_squared_norms(Index first_unit);

  const MetricSpace& space_;
  Index count_;
  Index panel_width_;
  Buffer<double> values_;
  std::vector<std::vector<double>> squared_norms_;
};

}  // namespace somite::detail
