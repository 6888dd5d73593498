// Fills the whole table. The build compiles this file once per instruction set, and names the
// function with SOMITE_INSTALL_KERNELS.
#include "kernels/kernels.hpp"

#include "kernels/affine_transform.hpp"
#include "kernels/convolution.hpp"
#include "kernels/exact_distance.hpp"
#include "kernels/int8_scores.hpp"
#include "kernels/neighborhood.hpp"
#include "kernels/node_rows.hpp"
#include "kernels/online.hpp"
#include "kernels/panel_distance.hpp"
#include "kernels/product.hpp"
#include "kernels/quantized_scan.hpp"
#include "kernels/select.hpp"
#include "kernels/sums.hpp"
#include "kernels/transpose_columns.hpp"

namespace somite::detail {
namespace {

template <class T>
constexpr TypedKernels<T> typed_kernels{
    .panel_width = 4 * width_of<T>,
    .multiply = multiply<T>,
    .multiply_sparse_row = multiply_sparse_row<T>,
    .find_min = find_min<T>,
    .count_non_nan = count_non_nan<T>,
    .remove_mean = remove_mean<T>,
    .transpose_columns = transpose_columns<T>,
    .transform_row = transform_row<T>,
    .transform_query_block = transform_query_block<T>,
    .center_rows = center_rows<T>,
    .add_rows = add_rows<T>,
    .compute_moments = compute_moments<T>,
    .compute_neighborhood = compute_neighborhood<T>,
    .update_and_search = update_and_search<T>,
    .correct_distances = correct_distances<T>,
    .apply_pending_updates = apply_pending_updates<T>,
};

}  // namespace

void SOMITE_INSTALL_KERNELS(Kernels& table) {
  table.lanes = lanes;
  table.f32 = typed_kernels<float>;
  table.f64 = typed_kernels<double>;
  table.panels = panel_kernels;
  table.nodes = node_kernels;
  table.get_exact_reduction = get_exact_reduction;
  table.get_approximate_distance = get_approximate_distance;
  table.project_row = project_row;
  table.convolve = convolve;
  table.select_candidates = select_candidates;
  table.compute_panel_distances = compute_panel_distances;
  table.quantize_int8 = quantize_int8;
  table.bound_int8_scores = bound_int8_scores;
  table.select_int8_candidates = select_int8_candidates;
  install_quantized_kernels(table);
}

}  // namespace somite::detail
