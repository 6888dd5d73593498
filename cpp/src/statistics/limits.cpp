#include "statistics/limits.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/errors.hpp"
#include "base/system.hpp"

namespace somite::detail {

Index get_expected_unit_count(const Options& options) {
  const Shape shape =
      options.start.grid ? options.start.grid->shape() : options.shape.value_or(Shape{10, 10});
  return shape.rows * shape.cols;
}

void check_memory(Index units, Index columns) {
  const double required_bytes =
      static_cast<double>(units) * ((24 * static_cast<double>(columns)) + 160);
  if (required_bytes < 1e8) return;
  const double available_bytes = get_memory_limit();
  if (required_bytes > available_bytes) {
    throw_invalid_argument("a map of ", units, " units by ", columns,
                           " columns is too large: it needs about ",
                           std::ceil(required_bytes / 1e8) / 10, " GB of memory, but only ",
                           std::floor(available_bytes / 1e8) / 10, " GB are available");
  }
}

void check_spread(std::span<const double> min, std::span<const double> max,
                  std::span<const double> scale) {
  double largest_spread = 0;
  std::size_t column = 0;
  bool has_variation = false;
  for (std::size_t c = 0; c < scale.size(); ++c) {
    if (!(max[c] > min[c])) continue;
    const double spread =
        std::isinf(max[c] - min[c]) ? max[c] - min[c] : (max[c] - min[c]) * scale[c];
    if (scale[c] > 0 && !has_variation) column = c;
    has_variation = has_variation || scale[c] > 0;
    if (spread > largest_spread) std::tie(largest_spread, column) = std::pair(spread, c);
  }
  if (largest_spread > max_spread || (has_variation && largest_spread < min_spread)) {
    throw_invalid_argument(
        "the spread of column ", column, " is ", largest_spread,
        ", whose square is outside the range of float64; rescale the data, or use scale 'range'");
  }
}

void check_totals(const Moments& moments) {
  if (!(moments.total_weight >= 1e-100 && moments.total_weight <= 1e100))
    throw_invalid_argument("the total of sample_weight is ", moments.total_weight,
                           ", but must be from 1e-100 to 1e100");
  for (std::size_t c = 0; c < moments.max.size(); ++c) {
    if (moments.weight[c] * (moments.max[c] - moments.min[c]) > 1e305)
      throw_invalid_argument(
          "the spread of column ", c,
          " exceeds the range of float64 when its values are summed; rescale the data");
  }
}

}  // namespace somite::detail
