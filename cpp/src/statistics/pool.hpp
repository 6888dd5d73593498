// Surveys data that is not in memory: computes its moments and draws a bounded sample.
//
// The pool is a priority sample (Duffield, Lund and Thorup): a retained row represents the weight
// `max(weight, 1 / threshold)`, which makes every weighted sum unbiased.
#pragma once

#include <somite/options.hpp>
#include <somite/survey.hpp>
#include <vector>

#include "data/selection.hpp"
#include "parallel/executor.hpp"

namespace somite::detail {

/// A sample of this size contains over 100 rows of a group that makes up 0.1% of the data.
constexpr Index default_sample_size = Index{1} << 17U;

/// Adds one chunk. The pool may exceed its capacity by 25% until `trim_pool` is called.
void extend_survey(Survey& survey, const Rows& chunk, const Options& options,
                   const SurveyPlan& plan, Executor& executor);

/// Drops the rows with the highest keys until the pool is within its capacity.
void trim_pool(Pool& pool);

/// Returns an unweighted view of the pool's rows.
Rows get_rows_view(const Pool& pool, Index columns);

}  // namespace somite::detail
