#include "projection/spanning_tree.hpp"

#include <limits>
#include <span>

namespace somite::detail {

// Prim's algorithm, which needs the distances from only one unit at a time.
std::vector<Index> build_spanning_tree(const PreparedCodebook& codebook, Executor& executor) {
  const Index count = codebook.count();
  std::vector<double> distances(count);
  std::vector<double> tree_distances(count, std::numeric_limits<double>::infinity());
  std::vector<Index> parents(count);
  std::vector<Index> remaining;
  for (Index unit = 1; unit < count; ++unit) remaining.push_back(unit);
  std::vector<Index> edges;
  for (Index newest = 0; !remaining.empty();) {
    executor.for_ranges(count, 4 * (codebook.columns() + 32), [&](Index first, Index end) {
      codebook.compute_distances(codebook.block(), newest, codebook.columns(), first,
                                 std::span(distances).subspan(first, end - first));
    });
    auto nearest = remaining.begin();
    for (auto unit = remaining.begin(); unit != remaining.end(); ++unit) {
      if (distances[*unit] < tree_distances[*unit]) {
        tree_distances[*unit] = distances[*unit];
        parents[*unit] = newest;
      }
      if (tree_distances[*unit] < tree_distances[*nearest]) nearest = unit;
    }
    newest = *nearest;
    remaining.erase(nearest);
    edges.insert(edges.end(), {parents[newest], newest});
  }
  return edges;
}

}  // namespace somite::detail
