#include "reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace reference {
namespace {

using somite::Metric;

double compute_influence(const somite::Options& options, double grid_distance, double sigma) {
  const double r = grid_distance / sigma;
  if (options.cutoff && r > *options.cutoff) return 0;
  switch (options.neighborhood) {
    case somite::Neighborhood::bubble:
      return r <= 1 ? 1 : 0;
    case somite::Neighborhood::triangle:
      return std::max(0.0, 1 - r);
    case somite::Neighborhood::epanechnikov:
      return std::max(0.0, 1 - r * r);
    default:
      return std::exp(-r * r / 2);
  }
}

double evaluate_schedule(const somite::Options& options, somite::Range range, Index t,
                         Index length) {
  if (!range.end) {
    return range.start * (options.time_constant ? std::exp(-t / *options.time_constant) : 1);
  }
  const double fraction = length == 1 ? 0 : static_cast<double>(t) / (length - 1);
  const auto interpolate = [&](double a, double b) { return a + (b - a) * fraction; };
  switch (options.decay) {
    case somite::Decay::linear:
      return interpolate(range.start, *range.end);
    case somite::Decay::inverse:
      return 1 / interpolate(1 / range.start, 1 / *range.end);
    default:
      return std::exp(interpolate(std::log(range.start), std::log(*range.end)));
  }
}

// One minus the cosine of the angle, after centering if `is_centered`.
double compute_angular_distance(std::span<const double> row, std::span<const double> unit,
                                std::span<const double> scale, bool is_centered) {
  std::vector<double> a;
  std::vector<double> b;
  std::vector<double> weights;
  for (std::size_t j = 0; j < row.size(); ++j) {
    const double multiplier = scale.empty() ? 1 : scale[j];
    if (multiplier == 0 || std::isnan(row[j] - unit[j])) continue;
    a.push_back(row[j]);
    b.push_back(unit[j]);
    weights.push_back(multiplier * multiplier);
  }
  const double total_weight = std::accumulate(weights.begin(), weights.end(), 0.0);
  double mean_a = 0;
  double mean_b = 0;
  for (std::size_t j = 0; is_centered && j < a.size(); ++j) {
    mean_a += a[j] * (weights[j] / total_weight);
    mean_b += b[j] * (weights[j] / total_weight);
  }
  double ab = 0;
  double aa = 0;
  double bb = 0;
  for (std::size_t j = 0; j < a.size(); ++j) {
    ab += weights[j] * (a[j] - mean_a) * (b[j] - mean_b);
    aa += weights[j] * (a[j] - mean_a) * (a[j] - mean_a);
    bb += weights[j] * (b[j] - mean_b) * (b[j] - mean_b);
  }
  return 1 - ab / (std::sqrt(aa) * std::sqrt(bb));
}

// The initial state of both training rules.
struct Map {
  Map(const Table& data, const somite::Options& options)
      : grid(*options.shape, options.grid, options.toroidal),
        codebook{grid.units(), data.columns, options.start.codebook},
        metric(options.metric) {
    for (const double weight : options.feature_weight) scale.push_back(std::sqrt(weight));
  }

  [[nodiscard]] Index find_winner(std::span<const double> row) const {
    return find_nearest(row, codebook, 1, metric, scale)[0].unit;
  }

  somite::Grid grid;
  Table codebook;
  Metric metric;
  std::vector<double> scale;
};

}  // namespace

somite::Position compute_position(const somite::Grid& grid, Index unit) {
  const Index row = unit / grid.shape().cols;
  const Index col = unit % grid.shape().cols;
  if (grid.kind() == somite::GridKind::rect) return {1.0 * col, 1.0 * row};
  return {col + 0.5 * (row % 2), row * std::sqrt(3.0) / 2};
}

double compute_grid_distance(const somite::Grid& grid, Index a, Index b) {
  const somite::Shape shape = grid.shape();
  double dx = std::abs(compute_position(grid, a).x - compute_position(grid, b).x);
  Index rows = std::abs(a / shape.cols - b / shape.cols);
  if (grid.toroidal()) {
    dx = std::min(dx, shape.cols - dx);
    rows = std::min(rows, shape.rows - rows);
  }
  return std::sqrt(dx * dx + rows * rows * (grid.kind() == somite::GridKind::hex ? 0.75 : 1));
}

bool is_adjacent(const somite::Grid& grid, Index a, Index b) {
  return a != b && compute_grid_distance(grid, a, b) < 1.5;
}

double compute_distance(std::span<const double> row, std::span<const double> unit, Metric metric,
                        std::span<const double> scale) {
  if (metric == Metric::cosine || metric == Metric::correlation) {
    return compute_angular_distance(row, unit, scale, metric == Metric::correlation);
  }
  double squares = 0;
  double sum = 0;
  double max_difference = 0;
  double columns = 0;
  double observed = 0;
  for (std::size_t j = 0; j < row.size(); ++j) {
    if (std::isnan(unit[j]) || (!scale.empty() && scale[j] == 0)) continue;
    ++columns;
    if (std::isnan(row[j])) continue;
    ++observed;
    const double difference = std::abs(row[j] - unit[j]) * (scale.empty() ? 1 : scale[j]);
    squares += difference * difference;
    sum += difference;
    max_difference = std::max(max_difference, difference);
  }
  if (observed == 0) return std::numeric_limits<double>::quiet_NaN();
  if (metric == Metric::chebyshev) return max_difference;
  return metric == Metric::manhattan ? sum * columns / observed
                                     : std::sqrt(squares * columns / observed);
}

std::vector<somite::Match> find_nearest(std::span<const double> row, const Table& codebook, Index k,
                                        Metric metric, std::span<const double> scale) {
  std::vector<somite::Match> matches(codebook.rows);
  for (Index unit = 0; unit < codebook.rows; ++unit) {
    matches[unit] = {unit, compute_distance(row, codebook.row(unit), metric, scale)};
  }
  if (std::isnan(matches[0].distance))
    return std::vector(k, somite::Match{-1, matches[0].distance});
  std::partial_sort(matches.begin(), matches.begin() + k, matches.end(), [](auto a, auto b) {
    return a.distance != b.distance ? a.distance < b.distance : a.unit < b.unit;
  });
  matches.resize(k);
  return matches;
}

Table train_batch(const Table& data, const somite::Options& options,
                  std::span<const double> weights) {
  Map map(data, options);
  for (Index epoch = 0; epoch < *options.epochs; ++epoch) {
    const double sigma = evaluate_schedule(options, *options.sigma, epoch, *options.epochs);
    Table numerator = map.codebook.scale_values(0);
    Table denominator = numerator;
    double total_weight = 0;
    double usable_count = 0;
    for (Index i = 0; i < data.rows; ++i) {
      const auto row = data.row(i);
      const double weight = weights.empty() ? 1 : weights[i];
      const Index winner = map.find_winner(row);
      if (winner < 0 || weight == 0) continue;
      total_weight += weight;
      ++usable_count;
      for (Index unit = 0; unit < map.grid.units(); ++unit) {
        const double h =
            weight *
            compute_influence(options, compute_grid_distance(map.grid, unit, winner), sigma);
        for (Index j = 0; j < data.columns; ++j) {
          if (std::isnan(row[j])) continue;
          numerator.row(unit)[j] += h * row[j];
          denominator.row(unit)[j] += h;
        }
      }
    }
    for (std::size_t i = 0; i < numerator.values.size(); ++i) {
      if (denominator.values[i] <= 1e-7 * total_weight / usable_count) continue;
      map.codebook.values[i] = numerator.values[i] / denominator.values[i];
    }
  }
  return map.codebook;
}

Table train_online(const Table& data, const somite::Options& options,
                   std::span<const double> weights) {
  Map map(data, options);
  for (Index step = 0; step < *options.steps; ++step) {
    const double sigma = evaluate_schedule(options, *options.sigma, step, *options.steps);
    const double rate = evaluate_schedule(options, *options.learning_rate, step, *options.steps);
    const auto row = data.row(step % data.rows);
    const Index winner = map.find_winner(row);
    for (Index unit = 0; winner >= 0 && unit < map.grid.units(); ++unit) {
      double a =
          rate * compute_influence(options, compute_grid_distance(map.grid, unit, winner), sigma);
      if (!weights.empty()) a = 1 - std::pow(1 - a, weights[step % data.rows]);
      const auto vector = map.codebook.row(unit);
      for (Index j = 0; j < data.columns; ++j) {
        if (!std::isnan(row[j])) vector[j] += a * (row[j] - vector[j]);
      }
    }
  }
  return map.codebook;
}

}  // namespace reference
