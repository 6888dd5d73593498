#include "projection/row_projector.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "clustering/vector_set.hpp"

namespace somite::detail {

namespace {

using UnitValues = std::array<double, max_projection_unit_count>;

/// The weight of the units' own positions, which decide where the pairs do not.
constexpr double position_weight = 1e-5;
constexpr UnitValues rank_weights{1, 1. / 2, 1. / 3, 1. / 4, 1. / 5, 1. / 6, 1. / 7, 1. / 8};

/// Returns `(1 + x / 64)^64`, a smooth substitute for `exp(x)` that takes a fraction of its time.
double approximate_exp(double x) {
  double power = std::max(0.0, 1 + (x / 64));
  for (int i = 0; i < 6; ++i) power *= power;
  return power;
}

/// Returns the weight of each of the `count` nearest units. If `has_more_units`, it falls to 0 at
/// the last length, so that the position is continuous where the set of nearest units changes.
UnitValues compute_scores(UnitValues lengths, Index count, bool has_more_units) {
  const double inverse_max = 1 / lengths[count - 1];
  double total_weight = 0;
  double mean = 0;
  for (Index i = 0; i < count; ++i) {
    lengths[i] *= inverse_max;
    mean += rank_weights[i] * lengths[i];
    total_weight += rank_weights[i];
  }
  mean /= total_weight;
  double squares = 0;
  for (Index i = 0; i < count; ++i)
    squares += (lengths[i] - mean) * (lengths[i] - mean) * rank_weights[i];
  const double rate = squares > 0 ? 1 / (std::numbers::e * std::sqrt(squares / total_weight)) : 0;
  UnitValues scores{};
  for (Index i = 0; i < count - static_cast<Index>(has_more_units); ++i) {
    scores[i] = approximate_exp(rate * (mean - lengths[i]));
    if (has_more_units) scores[i] *= std::max(1 - approximate_exp(10 * (lengths[i] - 1)), 0.0);
  }
  return scores;
}

struct RankPair {
  Index first, second;
  double inverse_length;
};

/// The normal equations of a least-squares problem in two unknowns.
struct NormalEquations {
  /// Adds the equation `direction . position = value`.
  void add_equation(Position direction, double value, double weight) {
    const Position weighted{weight * direction.x, weight * direction.y};
    xx += weighted.x * direction.x;
    xy += weighted.x * direction.y;
    yy += weighted.y * direction.y;
    right = {right.x + (weighted.x * value), right.y + (weighted.y * value)};
  }

  /// Returns the origin if there is no equation of positive weight.
  [[nodiscard]] Position solve() const {
    const double determinant = (xx * yy) - (xy * xy);
    if (!(determinant > 0)) return {};
    return {((yy * right.x) - (xy * right.y)) / determinant,
            ((xx * right.y) - (xy * right.x)) / determinant};
  }

  double xx = 0, xy = 0, yy = 0;
  Position right;
};

}  // namespace

RowProjector::RowProjector(const PreparedCodebook* codebook, const Grid* grid, Index row_count)
    : codebook_(*codebook),
      grid_(*grid),
      cache_(std::bit_ceil(static_cast<std::uint64_t>(
          std::min({32 * row_count, grid->units() * grid->units(), Index{1} << 20U})))) {}

double RowProjector::get_inverse_length(Index a, Index b) {
  const Index key = (std::min(a, b) * codebook_.count()) + std::max(a, b);
  CachedLength& entry = cache_[key & (cache_.size() - 1)];
  if (entry.key != key) {
    const Index columns = codebook_.columns();
    const double reduced = codebook_.compute_reduced_distance(codebook_.block(), std::min(a, b),
                                                              columns, std::max(a, b));
    const double length =
        to_length(codebook_.finalize_distance(reduced, columns), codebook_.space());
    entry = {key, length > 0 ? 1 / length : 0};
  }
  return entry.inverse_length;
}

Position RowProjector::project_row(std::span<const Index> units,
                                   std::span<const double> distances) {
  constexpr double missing = std::numeric_limits<double>::quiet_NaN();
  if (units[0] < 0) return {missing, missing};
  const Index count = std::ssize(units);
  UnitValues lengths{};
  // Positions are relative to the winner's, which on a torus gives the nearest copy of each.
  std::array<Position, max_projection_unit_count> offsets;
  for (Index i = 0; i < count; ++i) {
    lengths[i] = to_length(distances[i], codebook_.space());
    offsets[i] = grid_.displacement(units[0], units[i]);
  }
  const UnitValues scores = compute_scores(lengths, count, count < grid_.units());

  NormalEquations equations;
  // The lookups are independent of the arithmetic, so their cache misses overlap.
  constexpr Index max_pair_count = max_projection_unit_count * (max_projection_unit_count - 1) / 2;
  std::array<RankPair, max_pair_count> pairs;  // NOLINT(*-member-init)
  Index pair_count = 0;
  for (Index j = 0; j < count && scores[j] > 0; ++j) {
    equations.add_equation({1, 0}, offsets[j].x, position_weight * scores[j]);
    equations.add_equation({0, 1}, offsets[j].y, position_weight * scores[j]);
    for (Index i = 0; i < j; ++i)
      pairs[pair_count++] = {i, j, get_inverse_length(units[i], units[j])};
  }
  for (const auto& [i, j, inverse_length] : std::span(pairs).first(pair_count)) {
    // The row's coordinate on the line from unit i, at -0.5, to unit j, at 0.5.
    const double t = 0.5 * ((lengths[i] - lengths[j]) * inverse_length) *
                     ((lengths[i] + lengths[j]) * inverse_length);
    if (inverse_length == 0 || !(std::abs(t) < 8)) continue;  // Its weight is 0.
    const Position step{offsets[j].x - offsets[i].x, offsets[j].y - offsets[i].y};
    const double squared_step = (step.x * step.x) + (step.y * step.y);
    equations.add_equation(
        step, ((t + 0.5) * squared_step) + (step.x * offsets[i].x) + (step.y * offsets[i].y),
        scores[i] * scores[j] / ((1 + squared_step) * squared_step) * approximate_exp(-t * t));
  }
  const Position winner = grid_.position(units[0]);
  const Position offset = equations.solve();
  Position position{winner.x + offset.x, winner.y + offset.y};
  if (grid_.toroidal()) {
    const Position period = grid_.period();
    position.x -= period.x * std::floor((position.x + 0.5) / period.x);
    position.y -= period.y * std::floor((position.y + 0.5) / period.y);
  }
  return position;
}

}  // namespace somite::detail
