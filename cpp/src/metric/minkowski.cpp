#include "metric/minkowski.hpp"

#include "metric/layers/layer_row.hpp"
#include "metric/prepared_codebook.hpp"

namespace somite::detail {

namespace {

double reduce_observed_differences(const PreparedCodebook& codebook, const Block& rows, Index i,
                                   Index /*non_nan_count*/, Index unit) {
  return codebook.reduce_skipping_nan(rows.untyped_row(i), rows.f64, unit);
}

}  // namespace

const MetricTraits euclidean_traits{.reduction = Reduction::squared_l2,
                                    .compute_distance = reduce_observed_differences,
                                    .supports_sparse = true,
                                    .supports_sparse_nan = true,
                                    .compensates_missing = true,
                                    .takes_root = true,
                                    .panel_distance = PanelDistance::squared_l2,
                                    .prepare_layer_row = gather_observed_values};

const MetricTraits manhattan_traits{.reduction = Reduction::l1,
                                    .compute_distance = reduce_observed_differences,
                                    .compensates_missing = true,
                                    .panel_distance = PanelDistance::l1,
                                    .prepare_layer_row = gather_observed_values};

const MetricTraits chebyshev_traits{.reduction = Reduction::l_infinity,
                                    .compute_distance = reduce_observed_differences,
                                    .panel_distance = PanelDistance::l_infinity,
                                    .prepare_layer_row = gather_observed_values};

}  // namespace somite::detail
