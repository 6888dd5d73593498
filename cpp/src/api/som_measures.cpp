// The measures, which summarize rows or units.
#include <algorithm>
#include <somite/som.hpp>

#include "api/matches.hpp"
#include "base/errors.hpp"

namespace somite {

namespace {

using detail::Executor;
using detail::Index;
using detail::Matches;
using detail::Selection;
using detail::throw_invalid_argument;

/// Returns the weighted total of `get_value(matches, i)`. The summation order does not depend on
/// the thread count.
template <class GetValue>
Tally tally_rows(const detail::Fitted& map, const Options& options, const Rows& rows, Index k,
                 bool with_distances, Executor executor, const GetValue& get_value) {
  constexpr Index block_size = 1024;
  Tally total;
  visit_matches(
      map, options, rows, k, with_distances, executor,
      [&](const Selection& slice, const Matches& matches) {
        std::vector<Tally> blocks(detail::ceil_div(slice.count, block_size));
        executor.for_ranges(std::ssize(blocks), 32 * k * block_size, [&](Index first, Index end) {
          for (Index i = first * block_size; i < std::min(end * block_size, slice.count); ++i) {
            if (matches.units[i * k] < 0 || slice.weight(i) == 0) continue;
            blocks[i / block_size].total += slice.weight(i) * get_value(matches, i);
            blocks[i / block_size].weight += slice.weight(i);
          }
        });
        for (const Tally& block : blocks)
          total = {total.total + block.total, total.weight + block.weight};
      });
  return total;
}

/// Returns 1 if the first two of a row's `k` nearest units are not adjacent, and otherwise 0.
double get_topographic_error(const Grid& grid, const std::int64_t* nearest_units, Index k) {
  return k == 1 || grid.adjacent(nearest_units[0], nearest_units[1]) ? 0 : 1;
}

void check_unit(const Grid& grid, Index unit) {
  if (unit < 0 || unit >= grid.units())
    throw_invalid_argument("the map has no unit ", unit, ", expected an index below ",
                           grid.units());
}

}  // namespace

double Tally::mean() const {
  if (!(weight > 0))
    throw_invalid_argument(
        "there are no rows to measure: none has a positive weight and an observed value");
  return total / weight;
}

Tally SOM::quantization_tally(const Rows& rows, const Control& control) const {
  return tally_rows(state(), options(), rows, 1, true, detail::create_executor(options(), control),
                    [](const Matches& matches, Index i) { return matches.distances[i]; });
}

Tally SOM::topographic_tally(const Rows& rows, const Control& control) const {
  const Grid& layout = grid();
  const Index k = std::min<Index>(2, layout.units());
  return tally_rows(state(), options(), rows, k, false, detail::create_executor(options(), control),
                    [&](const Matches& matches, Index i) {
                      return get_topographic_error(layout, matches.units + (i * k), k);
                    });
}

std::pair<Tally, Tally> SOM::tally_matches(std::span<const double> distances,
                                           std::span<const std::int64_t> units,
                                           std::int64_t k) const {
  if (k < std::min<Index>(2, grid().units()) || distances.size() != units.size() ||
      std::ssize(units) % k != 0)
    throw_invalid_argument("distances and units have sizes ", distances.size(), " and ",
                           units.size(), " with k = ", k,
                           ", expected k >= 2 values per row in each");
  Tally quantization;
  Tally topographic;
  for (Index first = 0; first < std::ssize(units); first += k) {
    if (units[first] < 0) continue;
    quantization.total += distances[first];
    topographic.total += get_topographic_error(grid(), &units[first], k);
    topographic.weight = ++quantization.weight;
  }
  return {quantization, topographic};
}

double SOM::quantization_error(const Rows& rows, const Control& control) const {
  return quantization_tally(rows, control).mean();
}
double SOM::topographic_error(const Rows& rows, const Control& control) const {
  return topographic_tally(rows, control).mean();
}

std::vector<std::int64_t> SOM::hits(const Rows& rows, const Control& control) const {
  Executor executor = detail::create_executor(options(), control);
  std::vector<std::int64_t> counts(grid().units());
  visit_matches(state(), options(), rows, 1, false, executor,
                [&](const Selection& slice, const Matches& matches) {
                  for (const Index unit : std::span(matches.units, slice.count)) {
                    if (unit >= 0) ++counts[unit];
                  }
                });
  return counts;
}

double SOM::unit_distance(std::int64_t a, std::int64_t b) const {
  check_unit(grid(), a);
  check_unit(grid(), b);
  const detail::PreparedCodebook& prepared = state().codebook();
  return prepared.finalize_distance(
      prepared.compute_reduced_distance(prepared.block(), a, columns(), b), columns());
}

std::vector<double> SOM::umatrix() const {
  std::vector<double> means(grid().units());
  const Control control;
  Executor executor = detail::create_executor(options(), control);
  executor.for_ranges(grid().units(), 32 * (columns() + 256), [&](Index first, Index end) {
    for (Index unit = first; unit < end; ++unit) {
      const std::vector<std::int64_t> neighbors = grid().neighbors(unit);
      for (const std::int64_t other : neighbors) means[unit] += unit_distance(unit, other);
      means[unit] /= static_cast<double>(std::max<std::size_t>(neighbors.size(), 1));
    }
  });
  return means;
}

}  // namespace somite
