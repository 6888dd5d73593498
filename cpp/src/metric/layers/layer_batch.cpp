#include "metric/layers/layer_batch.hpp"

#include <algorithm>
#include <limits>

#include "metric/tanimoto/tanimoto.hpp"

namespace somite::detail {

namespace {

constexpr Index tile_value_count = 4096;    // A tile fits the L1 cache, unless one panel does not.
constexpr Index batch_value_count = 32768;  // The prepared rows fit the L2 cache beside a panel.

void read_nonzeros(const Block& block, Index i, SparseRow& row) {
  if (block.data == nullptr) return row.read(*block.source.rows, block.source.row(i));
  const PanelKernels& kernels = get_kernels().panels;
  const Index columns = block.source.rows->columns;
  Index* const indices = row.columns.reserve(columns);
  row.count = block.f64 ? kernels.find_nonzeros_f64(block.row<double>(i), columns, indices)
                        : kernels.find_nonzeros_f32(block.row<float>(i), columns, indices);
  row.values.reserve(columns);
  for (Index n = 0; n < row.count; ++n) row.values[n] = block.value(i, indices[n]);
}

}  // namespace

LayerBatch::LayerBatch(const PackedCodebook& units, Index max_row_count)
    : units_(units),
      space_(units.space()),
      max_row_count_(max_row_count),
      tile_size_(units.panel_width() *
                 std::max<Index>(1, tile_value_count / (space_.columns() * units.panel_width()))),
      shared_capacity_(std::min(batch_value_count, 3 * (max_row_count - 1) * space_.columns())),
      columns_(shared_capacity_ + (3 * space_.columns())),
      values_(shared_capacity_ + (3 * space_.columns())),
      preparation_{.free_columns = columns_.data(), .free_values = values_.data()},
      scratch_(space_.warps ? space_.columns() * units.panel_width() : 0) {}

bool LayerBatch::is_full() const {
  return std::ssize(rows_) >= max_row_count_ * std::ssize(space_.layers) ||
         std::max<Index>(preparation_.free_columns - columns_.data(),
                         preparation_.free_values - values_.data()) > shared_capacity_;
}

void LayerBatch::clear() {
  rows_.clear();
  preparation_ = {.free_columns = columns_.data(), .free_values = values_.data()};
}

void LayerBatch::add_row(const Block& block, Index i, Index non_nan_count) {
  const Index columns = space_.columns();
  preparation_.row_index = block.source.global_index(i);
  if (space_.metric == Metric::tanimoto && non_nan_count == columns) {
    read_nonzeros(block, i, sparse_row_);
    rows_.push_back(prepare_sparse_tanimoto_row(space_, sparse_row_, preparation_));
    return;
  }
  if (!block.f64) std::copy_n(block.row<float>(i), columns, converted_row_.reserve(columns));
  preparation_.values = block.f64 ? block.row<double>(i) : converted_row_.data();
  preparation_.is_complete = non_nan_count == columns;
  for (const MetricLayer& layer : space_.layers)
    rows_.push_back(layer.traits->prepare_layer_row(layer, preparation_));
}

const double* LayerBatch::compute_distances(Index j, Index first_unit, Index count) {
  const Index width = units_.panel_width();
  const Index lane = first_unit & (width - 1);
  const Index start = first_unit - lane;
  const Index panel_count = lane + count <= width ? 1 : ceil_div(lane + count, width);
  double* const out = distances_.reserve(panel_count * width);
  std::fill_n(out, panel_count * width, 0);
  for (Index i = 0; i < std::ssize(space_.layers); ++i) {
    const MetricLayer& layer = space_.layers[i];
    const LayerRow& row = get_layer_row(j, i);
    if (row.observed.count == 0) continue;
    const double* const norms =
        row.observed.count == std::ssize(layer.columns) ? units_.get_squared_norms(i) : nullptr;
    get_kernels().panels.add_distances({.distance = layer.traits->panel_distance,
                                        .row = &row,
                                        .units = units_.get_unit(start),
                                        .panel_count = panel_count,
                                        .panel_stride = space_.columns() * width,
                                        .squared_norms = norms != nullptr ? norms + start : nullptr,
                                        .window = layer.window,
                                        .scratch = scratch_.data(),
                                        .factor = layer.factor,
                                        .out = out});
  }
  std::fill(out + lane + count, out + (panel_count * width),
            std::numeric_limits<double>::infinity());
  return out + lane;
}

std::unique_ptr<RowBatch> create_layer_batch(const PackedCodebook& units, Index max_row_count) {
  return std::make_unique<LayerBatch>(units, max_row_count);
}

}  // namespace somite::detail
