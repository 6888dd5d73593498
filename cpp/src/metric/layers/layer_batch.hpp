// The weighted sum of the layers' distances. Tanimoto and DTW on their own are one layer.
#pragma once

#include <vector>

#include "metric/layers/layer_row.hpp"
#include "metric/row_batch.hpp"

namespace somite::detail {

class LayerBatch final : public RowBatch {
 public:
  LayerBatch(const PackedCodebook& units, Index max_row_count);

  [[nodiscard]] Index get_tile_size() const override { return tile_size_; }
  [[nodiscard]] bool is_full() const override;
  void clear() override;
  void add_row(const Block& block, Index i, Index non_nan_count) override;
  const double* compute_distances(Index j, Index first_unit, Index count) override;

  [[nodiscard]] const LayerRow& get_layer_row(Index j, Index layer) const {
    return rows_[(j * std::ssize(space_.layers)) + layer];
  }

 private:
  const PackedCodebook& units_;
  const MetricSpace& space_;
  Index max_row_count_;
  Index tile_size_;
  Index shared_capacity_;  ///< In values. Beyond it, each buffer has space for one more row.
  Buffer<std::int32_t> columns_;
  Buffer<double> values_;
  RowPreparation preparation_;
  std::vector<LayerRow> rows_;  ///< `[row][layer]`
  Buffer<double> converted_row_;
  SparseRow sparse_row_;
  Buffer<double> distances_;
  Buffer<double> scratch_;
};

std::unique_ptr<RowBatch> create_layer_batch(const PackedCodebook& units, Index max_row_count);

}  // namespace somite::detail
