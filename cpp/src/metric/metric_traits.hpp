// The properties and functions that define a metric. Other code asks for these properties.
//
// A reduced distance orders units as the distance does, but omits the final root or factor.
#pragma once

#include <memory>
#include <optional>
#include <somite/options.hpp>

#include "data/block.hpp"
#include "kernels/kernels.hpp"
#include "kernels/panel_arguments.hpp"

namespace somite::detail {

struct MetricLayer;
struct MetricSpace;
class PackedCodebook;
class PreparedCodebook;
class RowBatch;
struct RowPreparation;

struct MetricTraits {
  /// The reduced distance of complete, normalized rows is this reduction of their scaled
  /// differences. If empty, `create_row_batch` computes the distances.
  std::optional<Reduction> reduction{};
  /// The reduced distance from row `i` to `unit`, in float64. It defines the winner.
  double (*compute_distance)(const PreparedCodebook& codebook, const Block& rows, Index i,
                             Index non_nan_count, Index unit) = nullptr;

  /// Both normalize in place, and return false for a row of norm 0. Null if rows are used as given.
  bool (*normalize_row)(double* row, Index non_nan_count, Index observed_count,
                        const MetricSpace& space) = nullptr;
  bool (*normalize_sparse_row)(SparseRow& row, const MetricSpace& space) = nullptr;
  bool centers_rows = false;  ///< Normalizing removes the row's offset.

  bool supports_sparse = false;      ///< Sparse rows need only their non-zeros.
  bool supports_sparse_nan = false;  ///< Even if some are NaN.

  // These turn a reduced distance into the reported one, in this order.
  bool compensates_missing = false;  ///< Multiply by `columns / observed`.
  bool takes_root = false;
  double factor = 1;

  // These define the metric in a layer. The function is null if a layer cannot have it.
  PanelDistance panel_distance{};
  LayerRow (*prepare_layer_row)(const MetricLayer& layer, RowPreparation& row) = nullptr;
  /// If set, the units are packed, and the batch gives the reported distances.
  std::unique_ptr<RowBatch> (*create_row_batch)(const PackedCodebook& units,
                                                Index max_row_count) = nullptr;

  bool is_quadratic = false;  ///< The distance grows as the square of a small displacement.
  bool requires_nonnegative = false;
};

const MetricTraits& get_metric_traits(Metric metric);

}  // namespace somite::detail
