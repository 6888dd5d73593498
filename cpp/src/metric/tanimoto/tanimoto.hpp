// The Tanimoto distance `1 - x.w / (x.x + w.w - x.w)`, which is Jaccard's on bits. It reads only a
// row's non-zeros, in the same order for dense and sparse rows, so both give the same bits.
#pragma once

#include <string>

#include "metric/layers/layer_row.hpp"

namespace somite::detail {

extern const MetricTraits tanimoto_traits;

/// For a space whose own metric is Tanimoto.
LayerRow prepare_sparse_tanimoto_row(const MetricSpace& space, const SparseRow& sparse_row,
                                     RowPreparation& row);

/// Returns the bits that the panel kernel gives for a complete row and one of `units`.
double compute_tanimoto_distance(const LayerRow& row, const Block& units, Index unit,
                                 double squared_unit_norm);

/// Throws the error for a negative value. `location` is a row, a unit or a data set.
[[noreturn]] void throw_negative_value(const std::string& location, Index column, double value);

}  // namespace somite::detail
