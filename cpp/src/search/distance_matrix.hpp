// The exact distance from every row to every unit.
#pragma once

#include <span>

#include "metric/prepared_codebook.hpp"
#include "parallel/executor.hpp"

namespace somite::detail {

/// Writes rows by units. A row without an observed value gets NaN.
void compute_distance_matrix(const PreparedCodebook& codebook, const Selection& rows,
                             std::span<double> out, Executor& executor);

}  // namespace somite::detail
