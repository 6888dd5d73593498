// The layouts of a map: continuous positions of rows, and the tree of units.
#include <algorithm>
#include <somite/som.hpp>

#include "api/matches.hpp"
#include "base/errors.hpp"
#include "projection/row_projector.hpp"
#include "projection/spanning_tree.hpp"

namespace somite {

void SOM::embed(const Rows& rows, std::span<double> positions, const Control& control) const {
  using detail::Index;
  if (std::ssize(positions) != 2 * rows.rows) {
    detail::throw_invalid_argument("positions has size ", positions.size(), ", expected ",
                                   2 * rows.rows);
  }
  constexpr Index task_row_count = 1024;
  const Index k = std::min(detail::max_projection_unit_count, grid().units());
  detail::Executor executor = detail::create_executor(options(), control);
  detail::PerThread<detail::RowProjector> projectors(executor);
  const auto project_slice = [&](const detail::Selection& slice, const detail::Matches& matches) {
    executor.for_each(detail::ceil_div(slice.count, task_row_count), [&](Index task, int thread) {
      auto& projector = projectors.get(thread, &state().codebook(), &grid(), rows.rows);
      const Index end = std::min(slice.count, (task + 1) * task_row_count);
      for (Index i = task * task_row_count; i < end; ++i) {
        const detail::Matches nearest = matches.from(i);
        const Position position = projector.project_row({nearest.units, nearest.units + k},
                                                        {nearest.distances, nearest.distances + k});
        positions[2 * slice.row(i)] = position.x;
        positions[(2 * slice.row(i)) + 1] = position.y;
      }
    });
  };
  visit_matches(state(), options(), rows, k, true, executor, project_slice);
}

std::vector<std::int64_t> SOM::spanning_tree(const Control& control) const {
  detail::Executor executor = detail::create_executor(options(), control);
  return detail::build_spanning_tree(state().codebook(), executor);
}

}  // namespace somite
