// Assigns a unit to a small group of rows that is far from all others.
//
// A unit is the mean of its neighborhood, so a group with less weight than an average unit cannot
// attract one. Once the map is ordered, such a group gets extra weight. Its winner and the adjacent
// units then move to it, and remain there when the last batch epoch applies the true weights.
#pragma once

#include "statistics/sampler.hpp"
#include "train/fit.hpp"

namespace somite::detail {

using DrawSample = std::function<RowSample(Index count, Index epoch)>;

/// Returns the epoch or step at which to call `find_distant_groups`, or -1 if the fit does not.
Index get_distant_search_time(const Fit& fit, const Grid& grid);

/// Returns rows of `fit.source.resident_rows()`, and the weight to add to each. It searches a
/// fraction of `row_count`, the number of rows that `draw_sample` represents.
RowSample find_distant_groups(const Fit& fit, const DrawSample& draw_sample, Index row_count,
                              const Backend& backend, const Grid& grid);

/// Returns the distant rows that `model`'s checkpoint stores, if any.
RowSample restore_distant_groups(const Fit& fit, const Model& model);

}  // namespace somite::detail
