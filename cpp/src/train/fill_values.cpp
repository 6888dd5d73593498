#include "train/fill_values.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/errors.hpp"
#include "data/row_reader.hpp"
#include "statistics/robust_statistics.hpp"

namespace somite::detail {
namespace {

/// Fill values begin at 1e20, which measurements rarely reach.
constexpr double min_fill_value = 1e19;

/// Compares the extreme values of some rows with the statistics of typical rows.
struct ExtremeValues {
  [[nodiscard]] double get_extreme(Index c) const {
    const double center = typical.center[c];
    return moments.max[c] - center > center - moments.min[c] ? moments.max[c] : moments.min[c];
  }

  /// NaN or 0 for a column that the metric ignores.
  [[nodiscard]] double get_deviation(Index c) const {
    const bool is_active = space.scale[c] > 0 && moments.weight[c] > 0;
    return is_active ? std::abs(get_extreme(c) - typical.center[c]) : 0;
  }

  [[noreturn]] void throw_for_column(Index c, const char* effect) const {
    std::string row;
    RowReader reader;
    for (Index i = 0; rows != nullptr && row.empty() && i < rows->count; ++i) {
      if (reader.read(rows->slice(i, 1)).value(0, c) == get_extreme(c))
        row = "row " + std::to_string(rows->global_index(i)) + ", ";
    }
    throw_invalid_argument(row, "column ", c, " has the value ", get_extreme(c),
                           ", which is so far from the others that ", effect,
                           "; if it is a fill value, replace it by NaN, and otherwise transform "
                           "the column, for example by a logarithm");
  }

  void check_displaced_units(const Model& model) const {
    std::vector<Index> columns;
    for (Index c = 0; typical.spread > 0 && c < space.columns(); ++c) {
      const double deviation = get_deviation(c);
      // A column whose variance matches its extreme has many such values, which need their units.
      const bool is_rare = moments.squares[c] < 0.01 * deviation * deviation * moments.weight[c];
      if (deviation * space.scale[c] > 1e5 * typical.spread &&
          (is_rare || deviation > min_fill_value))
        columns.push_back(c);
    }
    if (columns.empty()) return;
    Index displaced_count = 0;
    const auto count_displaced = [&](const auto& values) {
      for (Index first = 0; first < std::ssize(values); first += model.columns) {
        displaced_count += std::ranges::any_of(columns, [&](Index c) {
          return std::abs(values[first + c] - typical.center[c]) * space.scale[c] >
                 1000 * typical.spread;
        });
      }
    };
    std::visit(count_displaced, *model.codebook);
    if (2 * displaced_count <= model.grid.units()) return;
    throw_for_column(
        std::ranges::max(columns, {}, [&](Index c) { return get_deviation(c) * space.scale[c]; }),
        "it moves most units away from them");
  }

  const Selection* rows;  ///< Null if their indices are unknown.
  const Moments& moments;
  const MetricSpace& space;
  RobustStatistics typical;
};

}  // namespace

void check_fill_values(const Fit& fit, const Model& model) {
  const Selection& rows = fit.source.resident_rows();
  // The multiplier of indicators follows the numeric columns, also without a scale.
  const bool computes_scale =
      fit.options.start.scale.empty() &&
      (fit.options.scale != Scale::none || !model.trailing_indicators.empty());
  if (fit.space.is_angular() || rows.is_finite_sparse || (fit.options.sigma && !computes_scale))
    return;
  const Moments& moments = fit.source.moments();
  const bool has_all_rows = fit.source.is_fully_resident() && rows.count == moments.rows;
  const ExtremeValues values{has_all_rows ? &rows : nullptr, moments, fit.space,
                             compute_robust_statistics(rows, fit.space, fit.executor)};
  for (Index c = 0; computes_scale && c < model.columns; ++c) {
    // Measurements with heavy tails reach 1e9 interquartile ranges.
    const double range = values.typical.ranges[c];
    if (range > 0 && values.get_deviation(c) > std::max(min_fill_value, 1e12 * range))
      values.throw_for_column(c, "scaling would remove their differences");
  }
  if (!fit.options.sigma) values.check_displaced_units(model);
}

void check_fill_values(const Selection& rows, const Moments& moments, const MetricSpace& space,
                       const Codebook& previous, const Model& updated) {
  if (space.is_angular() || rows.is_finite_sparse) return;
  const Rows units = get_rows_view(previous, updated.columns);
  Executor serial_executor;
  ExtremeValues{&rows, moments, space,
                compute_robust_statistics(Selection(units), space, serial_executor)}
      .check_displaced_units(updated);
}

}  // namespace somite::detail
