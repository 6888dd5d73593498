// The queries, which return a result for each row.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <somite/som.hpp>

#include "api/matches.hpp"
#include "base/errors.hpp"
#include "search/distance_matrix.hpp"

namespace somite {

namespace {

using detail::Executor;
using detail::Fitted;
using detail::Index;
using detail::Matches;
using detail::Selection;
using detail::throw_invalid_argument;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <class T>
void check_output_size(std::span<T> out, const Rows& rows, Index values_per_row) {
  if (std::ssize(out) != rows.rows * values_per_row)
    throw_invalid_argument("the output has size ", out.size(), ", expected ",
                           rows.rows * values_per_row);
}

void find_nearest(const Fitted& map, const Options& options, const Rows& rows, const Matches& out,
                  const Control& control) {
  const Selection all(rows);
  // A search this small has one task, and allocating its memory would take a large part of its
  // time.
  const Index unit_count = map.model.grid.units();
  const bool is_small =
      rows.rows <= 4 || (rows.rows < detail::min_sampled_row_count && unit_count <= 1024 &&
                         rows.rows * unit_count * map.model.columns <= (1 << 17) &&
                         !map.codebook().space().is_packed() && !options.metric_function);
  if (rows.rows > 0 && is_small && !rows.is_sparse() && rows.device < 0 &&
      (options.device.empty() || options.device == "cpu")) {
    detail::check_columns(rows, map.model.columns);
    return map.search_state->get_pool().search(all, out);
  }
  Executor executor = detail::create_executor(options, control);
  map.get_backend(options).search_all(all, out, executor);
}

template <class T>
Match find_winner(const Fitted& map, std::span<const T> row) {
  const Rows view = Rows::dense(row.data(), 1, std::ssize(row));
  detail::check_columns(view, map.model.columns);
  Match match;
  map.search_state->get_pool().search(Selection(view), {1, &match.unit, &match.distance});
  return match;
}

/// Writes each row's winner or, if `keeps_values`, fills only the row's missing values from it.
template <class T>
void write_winner_vectors(const Fitted& map, const Options& options, const Rows& rows,
                          bool keeps_values, std::span<T> out, Executor executor) {
  const Index columns = map.model.columns;
  const detail::MetricSpace& space = map.codebook().space();
  detail::check_columns(rows, columns);
  check_output_size(out, rows, columns);
  const auto write_row = [&](Index row, Index unit, const double* values) {
    T* const result = &out[row * columns];
    if (unit < 0) {
      std::fill_n(result, columns, static_cast<T>(not_a_number));
    } else {
      std::visit(
          [&](const auto& codebook) { std::copy_n(&codebook[unit * columns], columns, result); },
          *map.model.codebook);
    }
    if (!keeps_values) return;
    if (space.is_angular() && unit >= 0) {
      // The unit is normalized, so it is first fitted to the row's observed values.
      const auto* const vector = map.codebook().block().row<double>(unit);
      const detail::Magnitude magnitude = detail::fit_magnitude(values, vector, space);
      for (Index c = 0; c < columns; ++c) {
        if (!std::isnan(result[c]))
          result[c] = static_cast<T>(detail::denormalize_value(vector, c, magnitude, space));
      }
    }
    for (Index c = 0; c < columns; ++c)
      result[c] = std::isnan(values[c]) ? result[c] : static_cast<T>(values[c]);
  };
  visit_matches(
      map, options, rows, 1, false, executor, [&](const Selection& slice, const Matches& matches) {
        executor.for_ranges(slice.count, 16 * (columns + 8), [&](Index first, Index end) {
          detail::RowReader reader(true);
          const Index block_size = detail::ceil_div(8192, columns);
          for (Index start = first; start < end; start += block_size) {
            const Selection part = slice.slice(start, std::min(block_size, end - start));
            const detail::Block block = keeps_values ? reader.read(part) : detail::Block{part};
            for (Index i = 0; i < part.count; ++i)
              write_row(part.row(i), matches.units[start + i], block.row<double>(i));
          }
        });
      });
}

}  // namespace

Match SOM::winner(std::span<const float> row) const { return find_winner(state(), row); }
Match SOM::winner(std::span<const double> row) const { return find_winner(state(), row); }

void SOM::predict(const Rows& rows, std::span<std::int64_t> units, const Control& control) const {
  check_output_size(units, rows, 1);
  find_nearest(state(), options(), rows, {1, units.data()}, control);
}

std::vector<std::int64_t> SOM::predict(const Rows& rows) const {
  std::vector<std::int64_t> units(std::max<Index>(rows.rows, 0));
  predict(rows, units);
  return units;
}

void SOM::nearest(const Rows& rows, std::int64_t k, std::span<double> distances,
                  std::span<std::int64_t> units, const Control& control) const {
  if (k < 1 || k > grid().units())
    throw_invalid_argument("k must be from 1 to the map's ", grid().units(), " units, but is ", k);
  check_output_size(distances, rows, k);
  check_output_size(units, rows, k);
  find_nearest(state(), options(), rows, {k, units.data(), distances.data()}, control);
}

void SOM::transform(const Rows& rows, std::span<double> positions, const Control& control) const {
  check_output_size(positions, rows, 2);
  Executor executor = detail::create_executor(options(), control);
  const Grid& layout = grid();
  visit_matches(state(), options(), rows, 1, false, executor,
                [&](const Selection& slice, const Matches& matches) {
                  executor.for_ranges(slice.count, 128, [&](Index first, Index end) {
                    for (Index i = first; i < end; ++i) {
                      const Index unit = matches.units[i];
                      const Position position =
                          unit < 0 ? Position{not_a_number, not_a_number} : layout.position(unit);
                      positions[2 * slice.row(i)] = position.x;
                      positions[(2 * slice.row(i)) + 1] = position.y;
                    }
                  });
                });
}

void SOM::distances(const Rows& rows, std::span<double> out, const Control& control) const {
  const Selection all(rows);
  detail::check_columns(rows, columns());
  check_output_size(out, rows, grid().units());
  Executor executor = detail::create_executor(options(), control);
  detail::compute_distance_matrix(state().codebook(), all, out, executor);
}

void SOM::quantize(const Rows& rows, std::span<float> out, const Control& control) const {
  write_winner_vectors(state(), options(), rows, false, out,
                       detail::create_executor(options(), control));
}
void SOM::quantize(const Rows& rows, std::span<double> out, const Control& control) const {
  write_winner_vectors(state(), options(), rows, false, out,
                       detail::create_executor(options(), control));
}
void SOM::impute(const Rows& rows, std::span<float> out, const Control& control) const {
  write_winner_vectors(state(), options(), rows, true, out,
                       detail::create_executor(options(), control));
}
void SOM::impute(const Rows& rows, std::span<double> out, const Control& control) const {
  write_winner_vectors(state(), options(), rows, true, out,
                       detail::create_executor(options(), control));
}

void SOM::normalize(const Rows& rows, std::span<double> out) const {
  const Selection all(rows);
  detail::check_columns(rows, columns());
  check_output_size(out, rows, columns());
  detail::MetricReader reader(&state().codebook().space(), true);
  for (Index i = 0; i < rows.rows; ++i)
    std::copy_n(reader.read(all.slice(i, 1)).row<double>(0), columns(), &out[i * columns()]);
}

}  // namespace somite
