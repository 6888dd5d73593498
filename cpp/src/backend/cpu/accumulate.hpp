// The first step of a batch epoch: each row is added to its winner's sum.
#pragma once

#include "model/sums.hpp"
#include "parallel/executor.hpp"
#include "search/index.hpp"

namespace somite::detail {

/// Adds the rows to `sums`, which may be empty, in an order independent of the thread count.
void accumulate_blocks(const SearchIndex& index, const Selection& rows, Sums& sums,
                       Executor& executor);

}  // namespace somite::detail
