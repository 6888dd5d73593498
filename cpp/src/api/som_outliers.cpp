// Stores and applies the outlier threshold.
#include <cmath>
#include <somite/som.hpp>
#include <stdexcept>

#include "api/matches.hpp"
#include "base/errors.hpp"

namespace somite {

std::optional<double> SOM::outlier_threshold() const { return model().outlier_threshold; }

const std::vector<double>& SOM::unit_outlier_thresholds() const {
  return model().unit_outlier_thresholds;
}

SOM& SOM::set_outlier_threshold(double threshold, std::vector<double> unit_thresholds) {
  if (!(threshold >= 0 && std::isfinite(threshold)))
    detail::throw_invalid_argument("threshold must be finite and not negative, but is ", threshold);
  detail::Model updated = model();
  updated.outlier_threshold = threshold;
  updated.unit_outlier_thresholds = std::move(unit_thresholds);
  detail::check_outlier_thresholds(updated);
  fitted_ = std::make_shared<const detail::Fitted>(std::move(updated), state().search_state);
  return *this;
}

void SOM::predict_outlier(const Rows& rows, std::span<bool> flags, const Control& control) const {
  const std::optional<double> threshold = outlier_threshold();
  if (!threshold) throw std::logic_error("this map has no outlier threshold");
  if (std::ssize(flags) != rows.rows)
    detail::throw_invalid_argument("flags has size ", flags.size(), ", expected ", rows.rows);
  detail::Executor executor = detail::create_executor(options(), control);
  const std::vector<double>& unit_thresholds = unit_outlier_thresholds();
  const auto write_flags = [&](const detail::Selection& slice, const detail::Matches& matches) {
    for (detail::Index i = 0; i < slice.count; ++i) {
      const detail::Index unit = matches.units[i];
      flags[slice.row(i)] =
          unit >= 0 &&
          matches.distances[i] > (unit_thresholds.empty() ? *threshold : unit_thresholds[unit]);
    }
  };
  visit_matches(state(), options(), rows, 1, true, executor, write_flags);
}

}  // namespace somite
