#include "train/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/errors.hpp"

namespace somite::detail {
namespace {

constexpr Range default_rate{0.5, 0.02};

bool has_ordered_start(const Options& options) {
  return options.init == Init::pca || options.init == Init::given;
}

Index get_longer_side(const Grid& grid) { return std::max(grid.shape().rows, grid.shape().cols); }

/// Smoothing biases each unit toward the data's mean, so a small map, whose neighboring units are
/// far apart in the data, needs a smaller final radius. The constants keep the variance of the
/// quantized rows within about 15% of k-means' at a topographic error below 0.06.
double get_default_final_sigma(const Options& options, const Grid& grid) {
  // On a torus, no unit is farther away than half of a side.
  const auto side = static_cast<double>(grid.toroidal() ? (get_longer_side(grid) / 2) + 1
                                                        : get_longer_side(grid));
  const double gaussian_sigma = side <= 2 ? 0.3 : std::min(0.7, 0.45 + (side / 60));
  const bool is_gaussian = options.neighborhood == Neighborhood::gaussian;
  if (is_gaussian && !options.cutoff) return gaussian_sigma;
  // A bounded neighborhood's support radius moves from 1, which is k-means, to 1.5 as the
  // Gaussian's weight for an adjacent unit grows.
  const auto get_adjacent_weight = [](double sigma) { return std::exp(-0.5 / (sigma * sigma)); };
  double radius = 1 + (0.5 * get_adjacent_weight(gaussian_sigma) / get_adjacent_weight(0.7));
  // A neighborhood that ends in a step cannot give adjacent units a small weight.
  const double cutoff = options.cutoff.value_or(1);
  if (side <= 5 && (is_gaussian || options.neighborhood == Neighborhood::bubble || cutoff < 1))
    radius = 0.9;
  return is_gaussian ? std::max(gaussian_sigma, radius / cutoff) : radius / std::min(cutoff, 1.0);
}

/// More epochs lower the quantization error and raise the topographic error; 12 balance the two.
/// More are used for a small codebook, whose sampled epochs are cheap, for an unordered start, and
/// for a large ratio of initial to final radius.
Index get_default_epoch_count(const Options& options, const Grid& grid, Index columns,
                              Range sigma) {
  const double halvings = std::log2(sigma.start) - std::log2(sigma.end.value_or(sigma.start));
  const double min_epoch_count =
      grid.units() * columns < 8192 || !has_ordered_start(options) ? 22 : 12;
  return std::llround(min_epoch_count * std::clamp(halvings / 4, 1.0, 3.0));
}

Index compute_schedule_length(const Options& options, const Grid& grid, const Moments& moments,
                              Range sigma) {
  if (options.algorithm == Algorithm::batch)
    return options.epochs.value_or(
        get_default_epoch_count(options, grid, std::ssize(moments.mean), sigma));
  if (options.steps) return *options.steps;
  const Index rows = moments.rows;
  // Steps on rows without weight or observed values have no effect, so they are not counted.
  const Index epochs =
      options.epochs.value_or(ceil_div(200 * grid.units(), std::max(moments.counted, rows / 100)));
  if (epochs > std::numeric_limits<Index>::max() / 2 / rows)
    throw_invalid_argument("epochs is too large: ", epochs, " epochs of ", rows,
                           " rows overflow the step count");
  return epochs * rows;
}

}  // namespace

Curve::Curve(Range range, Decay decay, std::optional<double> time_constant, Index length)
    : range_(range),
      decay_(decay),
      time_constant_(time_constant),
      last_(length - 1),
      log_ratio_(std::log(range.end.value_or(range.start)) - std::log(range.start)) {}

double Curve::at(Index t) const {
  const double start = range_.start;
  if (t == 0) return start;
  if (!range_.end) {
    if (!time_constant_) return start;
    return std::max(start * std::exp(-static_cast<double>(t) / *time_constant_),
                    std::numeric_limits<double>::min());
  }
  const double end = *range_.end;
  if (t == last_ || end == start) return end;
  const double fraction = static_cast<double>(t) / static_cast<double>(last_);
  if (decay_ == Decay::exponential) return start * std::exp(fraction * log_ratio_);
  if (decay_ == Decay::linear) return start + (fraction * (end - start));
  return 1 / ((1 / start) + (fraction * ((1 / end) - (1 / start))));
}

Range get_default_sigma(const Options& options, const Grid& grid) {
  if (options.start.sigma) return {*options.start.sigma};
  const auto side = static_cast<double>(get_longer_side(grid));
  const double end = get_default_final_sigma(options, grid);
  // A bounded neighborhood must start twice as wide to remove topological defects.
  const double unordered_sigma = options.neighborhood == Neighborhood::gaussian ? side / 2 : side;
  // A wider start lowers the topographic error where one axis dominates the data. It is used where
  // the default epoch count follows the halvings of sigma, so that it only adds cheap epochs.
  const bool adds_wide_epochs = options.algorithm == Algorithm::batch && !options.epochs &&
                                options.neighborhood == Neighborhood::gaussian &&
                                options.init == Init::pca && side / 4 >= 16 * end;
  double start = has_ordered_start(options) ? side / (adds_wide_epochs ? 2 : 4) : unordered_sigma;
  if (options.neighborhood == Neighborhood::bubble) {
    // A bubble that covers the entire grid would make all units equal, permanently.
    const auto [rows, cols] = grid.shape();
    const Index farthest_unit = grid.toroidal() ? (rows / 2 * cols) + (cols / 2) : grid.units() - 1;
    start = std::min(start, 0.8 * grid.distance(0, farthest_unit));
  }
  return {std::max(start, end), end};
}

Schedule create_schedule(const Options& options, const Grid& grid, const Moments& moments,
                         Range default_sigma) {
  const Index length =
      compute_schedule_length(options, grid, moments, options.sigma.value_or(default_sigma));
  const auto create_curve = [&](const std::optional<Range>& range, Range fallback) {
    if (options.time_constant) fallback.end.reset();
    return Curve(range.value_or(fallback), options.decay, options.time_constant, length);
  };
  // Fine-tuning a trained map uses a small rate, which preserves its ordering.
  const Range rate = options.start.sigma ? Range{0.05, default_rate.end} : default_rate;
  return {length, create_curve(options.sigma, default_sigma),
          create_curve(options.learning_rate, rate), default_sigma};
}

double get_final_sigma(const Options& options, const Grid& grid) {
  return options.sigma ? options.sigma->end.value_or(options.sigma->start)
                       : get_default_final_sigma(options, grid);
}

double get_final_rate(const Options& options) {
  if (options.algorithm == Algorithm::batch) return 0;
  const Range rate = options.learning_rate.value_or(default_rate);
  return rate.end.value_or(rate.start);
}

}  // namespace somite::detail
