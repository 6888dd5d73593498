// Searches a map for the queries and measures, in bounded memory.
#pragma once

#include <algorithm>

#include "api/fitted.hpp"

namespace somite::detail {

/// Calls `visit(slice, matches)` on the calling thread, for consecutive slices that cover `rows`.
template <class Visit>
void visit_matches(const Fitted& map, const Options& options, const Rows& rows, Index k,
                   bool with_distances, Executor& executor, const Visit& visit) {
  constexpr Index slice_size = Index{1} << 20U;
  const Selection all(rows);
  check_columns(rows, map.model.columns);
  Buffer<std::int64_t> units(std::min(slice_size, rows.rows) * k);
  Buffer<double> distances(with_distances ? std::min(slice_size, rows.rows) * k : 0);
  const Matches matches{k, units.data(), distances.data()};
  const auto get_fraction = [&](Index row) {
    return static_cast<double>(row) / static_cast<double>(rows.rows);
  };
  for (Index slice_index = 0; slice_index * slice_size < rows.rows; ++slice_index) {
    const Selection slice = all.nth_slice(slice_index, slice_size);
    executor.begin_stage(get_fraction(slice.first), get_fraction(slice.first + slice.count));
    map.get_backend(options).search_all(slice, matches, executor);
    visit(slice, matches);
  }
}

}  // namespace somite::detail
