// The minimum spanning tree of a codebook, in the map's metric.
#pragma once

#include <vector>

#include "metric/prepared_codebook.hpp"
#include "parallel/executor.hpp"

namespace somite::detail {

/// Returns two units per edge: unit 0 or one of an earlier edge, and then a new unit.
std::vector<Index> build_spanning_tree(const PreparedCodebook& codebook, Executor& executor);

}  // namespace somite::detail
